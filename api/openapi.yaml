openapi: 3.1.0
info:
  title: Refkeeper
  version: '1'
  description: |
    Give a token as a Bearer token, or as the Basic password with any user name.

    Each operation's `x-access` says who may call it:

    - `anyone`;
    - `user`: the holder of any token;
    - `read`, `write`, `admin`: a caller with that access to the repository. Anyone may `read` a public one;
    - `server-admin`: the holder of the server's admin token.

    Without access, a private repository looks like a missing one: 404 with a token, and 401 without.
    A body with an unknown field is refused. Bytes of a name that are not UTF-8 appear as U+FFFD.
servers:
  - url: /api/v1
security: [{bearer: []}, {basic: []}, {}]
paths:
  /repos:
    get:
      operationId: listRepositories
      summary: List the repositories that the caller may read, by name
      x-access: user
      parameters:
        - {name: deleted, in: query, description: 'List instead the deleted repositories that the caller may undelete', schema: {type: boolean}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of repositories, content: {application/json: {schema: {$ref: '#/components/schemas/Repositories'}}}}
        default: {$ref: '#/components/responses/Failed'}
    post:
      operationId: createRepository
      summary: Create an empty repository
      description: The caller needs write access to all refs of the name, and admin access to create a public repository.
      x-access: user
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Create'}}}}
      responses:
        '201': {description: The repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: getRepository
      summary: Describe a repository
      x-access: read
      responses:
        '200': {description: The repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
    delete:
      operationId: deleteRepository
      summary: Delete a repository, which can be undone for the retention period
      description: Whoever made a fork may delete it without admin access.
      x-access: admin
      responses:
        '200': {description: The deleted repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/undelete:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: undelete
      summary: Bring back the most recently deleted repository with this name
      description: To give it another name, the caller needs write access to all refs of that name.
      x-access: admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Undelete'}}}}
      responses:
        '200': {description: The repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/rename:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: renameRepository
      summary: Give a repository another name or owner
      description: The old name leads to the new one until another repository takes it.
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Rename'}}}}
      responses:
        '200': {description: The repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/fork:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: fork
      summary: Make a private fork
      description: The caller also needs write access to all refs of the new name.
      x-access: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewFork'}}}}
      responses:
        '201': {description: The fork, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/forks:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listForks
      summary: List the forks that the caller may read, in order of id
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of forks, content: {application/json: {schema: {$ref: '#/components/schemas/Forks'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/default-branch:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    put:
      operationId: setDefaultBranch
      summary: Point HEAD at a branch that exists
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/DefaultBranch'}}}}
      responses:
        '200': {description: The repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/visibility:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    put:
      operationId: setVisibility
      summary: Make a repository private or public
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Visibility'}}}}
      responses:
        '200': {description: The repository, content: {application/json: {schema: {$ref: '#/components/schemas/Repository'}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/rules:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listRules
      summary: List the rules
      x-access: read
      responses:
        '200': {description: All rules, content: {application/json: {schema: {$ref: '#/components/schemas/Rules'}}}}
        default: {$ref: '#/components/responses/Failed'}
    post:
      operationId: protect
      summary: Set a rule, in place of any with the same pattern
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Rule'}}}}
      responses:
        '200': {description: All rules, content: {application/json: {schema: {$ref: '#/components/schemas/Rules'}}}}
        default: {$ref: '#/components/responses/Failed'}
    delete:
      operationId: unprotect
      summary: Remove a rule
      x-access: admin
      parameters:
        - {name: ref, in: query, required: true, description: 'The pattern of the rule', schema: {type: string}}
      responses:
        '200': {description: All rules, content: {application/json: {schema: {$ref: '#/components/schemas/Rules'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/log:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: getLog
      summary: List a repository's transactions, newest first
      x-access: read
      parameters:
        - {name: ref, in: query, description: 'Only the changes of this ref, or of the refs matching a pattern with *', schema: {type: string}}
        - {name: before, in: query, description: 'The "next" of the last page', schema: {type: integer, format: uint64}}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of entries, content: {application/json: {schema: {$ref: '#/components/schemas/Log'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/restore:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: restore
      summary: Set refs back to an earlier state
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Restore'}}}}
      responses:
        '200': {description: 'What changed, or would', content: {application/json: {schema: {$ref: '#/components/schemas/Restored'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/compact:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: compact
      summary: Merge packs, or repack in full
      x-access: admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Compact'}}}}
      responses:
        '200': {description: The repository before and after, content: {application/json: {schema: {$ref: '#/components/schemas/Compacted'}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/gc:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: gc
      summary: Delete what no retained change needs
      x-access: admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/GC'}}}}
      responses:
        '200': {description: 'What was freed, or would be', content: {application/json: {schema: {$ref: '#/components/schemas/Swept'}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/check:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: check
      summary: Verify a repository's stored data
      x-access: admin
      responses:
        '200': {description: 'The findings, even if it is damaged', content: {application/json: {schema: {$ref: '#/components/schemas/Checked'}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/repair:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: repair
      summary: Repair missing or damaged data of a repository
      x-access: admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Repair'}}}}
      responses:
        '200': {description: 'What was done and what is left. If it has a plan, there is more to do.', content: {application/json: {schema: {$ref: '#/components/schemas/Repaired'}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /check:
    post:
      operationId: checkAll
      summary: Verify every repository that the caller can list and, for the server's admin, all else in the store
      x-access: user
      responses:
        '200': {description: 'The findings for each repository. Deleted repositories, and the records under the name (store), appear only if they are damaged.', content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Checked'}}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repair:
    post:
      operationId: repairAll
      summary: Repair every repository, and the records that belong to none
      x-access: server-admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/RepairAll'}}}}
      responses:
        '200': {description: 'What was done and what is left, for each damaged repository', content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Repaired'}}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repair/value:
    put:
      operationId: replaceValue
      summary: Replace a missing or damaged immutable value with a backup's copy
      x-access: server-admin
      parameters:
        - {name: key, in: query, required: true, description: 'The key of a finding that is copyable', schema: {type: string}}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        '200': {description: The store now has an intact value, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repair/record:
    put:
      operationId: replaceRecord
      summary: Replace a missing or damaged record with a backup's copy
      x-access: server-admin
      parameters:
        - {name: key, in: query, required: true, description: 'The key of a finding that is copyable', schema: {type: string}}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        '200': {description: The store now has an intact value, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/refs:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listRefs
      summary: List refs by name
      x-access: read
      parameters:
        - {name: prefix, in: query, description: 'What the names begin with, or a pattern with * of whole names', schema: {type: string}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of refs, content: {application/json: {schema: {$ref: '#/components/schemas/Refs'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/refs/{ref}:
    parameters:
      - {$ref: '#/components/parameters/Owner'}
      - {$ref: '#/components/parameters/Name'}
      - {name: ref, in: path, required: true, description: 'The name after refs/, such as heads/fix/login; a GET also takes a short name', schema: {type: string}}
    get:
      operationId: getRef
      summary: Read a ref
      x-access: read
      responses:
        '200': {description: The ref, content: {application/json: {schema: {$ref: '#/components/schemas/Ref'}}}}
        default: {$ref: '#/components/responses/Failed'}
    put:
      operationId: setRef
      summary: Create a ref, or move it from an expected id
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/SetRef'}}}}
      responses:
        '200': {description: The ref was moved, content: {application/json: {schema: {$ref: '#/components/schemas/Update'}}}}
        '201': {description: The ref was created, content: {application/json: {schema: {$ref: '#/components/schemas/Update'}}}}
        default: {$ref: '#/components/responses/Failed'}
    delete:
      operationId: deleteRef
      summary: Delete a ref that has an expected id
      x-access: write
      parameters:
        - {name: old, in: query, required: true, description: 'The id that the ref must have', schema: {type: string}}
      responses:
        '200': {description: The ref was deleted, content: {application/json: {schema: {$ref: '#/components/schemas/Update'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/branches:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listBranches
      summary: List branches by name, with their commits and how far they are from a base
      x-access: read
      parameters:
        - {name: prefix, in: query, description: 'A prefix of the short name, or a pattern with * that must match the whole short name', schema: {type: string}}
        - {name: base, in: query, description: 'The revision to count from', schema: {type: string, default: HEAD}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of branches, content: {application/json: {schema: {$ref: '#/components/schemas/Branches'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/commits:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listCommits
      summary: List the commits of a revision, or those that changed a path
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/Path'}
        - {name: follow, in: query, description: 'Follow the file at path across renames, as git log --follow does', schema: {type: boolean}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of commits, content: {application/json: {schema: {$ref: '#/components/schemas/Commits'}}}}
        default: {$ref: '#/components/responses/Failed'}
    post:
      operationId: createCommit
      summary: Commit file changes to a branch
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewCommit'}}}}
      responses:
        '201': {description: The commit is on the branch, content: {application/json: {schema: {$ref: '#/components/schemas/Committed'}}}}
        '200': {description: 'With rebase, nothing was changed: a repeat, or the branch already has the changes', content: {application/json: {schema: {$ref: '#/components/schemas/Committed'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/commits/{rev}:
    parameters:
      - {$ref: '#/components/parameters/Owner'}
      - {$ref: '#/components/parameters/Name'}
      - {name: rev, in: path, required: true, description: 'A revision, which may have slashes', schema: {type: string}}
    get:
      operationId: getCommit
      summary: Read a commit
      x-access: read
      responses:
        '200': {description: The commit, content: {application/json: {schema: {$ref: '#/components/schemas/Commit'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/commits/{rev}/checks:
    parameters:
      - {$ref: '#/components/parameters/Owner'}
      - {$ref: '#/components/parameters/Name'}
      - {name: rev, in: path, required: true, description: 'A revision, which may have slashes', schema: {type: string}}
    get:
      operationId: listChecks
      summary: List a commit's checks, with the latest state from each user
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/SourceRepository'}
      responses:
        '200': {description: All checks, content: {application/json: {schema: {$ref: '#/components/schemas/Checks'}}}}
        default: {$ref: '#/components/responses/Failed'}
    post:
      operationId: reportCheck
      summary: Report the state of a check
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewCheck'}}}}
      responses:
        '201': {description: The check, content: {application/json: {schema: {$ref: '#/components/schemas/Check'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/commits/{rev}/reviews:
    parameters:
      - {$ref: '#/components/parameters/Owner'}
      - {$ref: '#/components/parameters/Name'}
      - {name: rev, in: path, required: true, description: 'A revision, which may have slashes', schema: {type: string}}
    get:
      operationId: listReviews
      summary: List a commit's reviews, with the latest from each user for each target
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/SourceRepository'}
      responses:
        '200': {description: All reviews, content: {application/json: {schema: {$ref: '#/components/schemas/Reviews'}}}}
        default: {$ref: '#/components/responses/Failed'}
    post:
      operationId: review
      summary: Approve or reject a commit for a branch
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewReview'}}}}
      responses:
        '201': {description: The review, content: {application/json: {schema: {$ref: '#/components/schemas/Review'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/merges:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: merge
      summary: Land a revision on a branch, wherever that branch is now
      description: A conflict gets 409 with the code conflict and its paths.
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewMerge'}}}}
      responses:
        '201': {description: The branch has moved, content: {application/json: {schema: {$ref: '#/components/schemas/Landed'}}}}
        '200': {description: 'Nothing was changed: a dry run, a repeat, or the branch already has the change', content: {application/json: {schema: {$ref: '#/components/schemas/Landed'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/reverts:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: revert
      summary: Undo commits by new ones
      description: A conflict gets 409 with the code conflict and its paths.
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewRevert'}}}}
      responses:
        '201': {description: The branch has moved, content: {application/json: {schema: {$ref: '#/components/schemas/Picked'}}}}
        '200': {description: 'Nothing was changed: a dry run, a repeat, or there is nothing to undo', content: {application/json: {schema: {$ref: '#/components/schemas/Picked'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/cherry-picks:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: cherryPick
      summary: Apply the changes of commits to a branch, as new commits
      description: A conflict gets 409 with the code conflict and its paths.
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewCherryPick'}}}}
      responses:
        '201': {description: The branch has moved, content: {application/json: {schema: {$ref: '#/components/schemas/Picked'}}}}
        '200': {description: 'Nothing was changed: a dry run, a repeat, or the branch already has the changes', content: {application/json: {schema: {$ref: '#/components/schemas/Picked'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/prune:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: pruneRefs
      summary: Delete the refs that match a pattern, as one change
      x-access: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Prune'}}}}
      responses:
        '200': {description: 'What was deleted, or would be', content: {application/json: {schema: {$ref: '#/components/schemas/Pruned'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/tree:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listTree
      summary: List a directory
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/Path'}
        - {name: recursive, in: query, description: 'Also list all that is in the subdirectories', schema: {type: boolean}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of entries, content: {application/json: {schema: {$ref: '#/components/schemas/Tree'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/raw/{path}:
    parameters:
      - {$ref: '#/components/parameters/Owner'}
      - {$ref: '#/components/parameters/Name'}
      - {name: path, in: path, required: true, description: 'The path of a file, which may have slashes', schema: {type: string}}
    get:
      operationId: getRaw
      summary: Read a file
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
      responses:
        '200': {description: The content, content: {text/plain: {}, image/*: {}, application/octet-stream: {}}}
        '304': {description: If-None-Match has the id of the blob}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/files:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: getFiles
      summary: Read several files of one revision
      x-access: read
      parameters:
        - {name: path, in: query, required: true, description: 'The path of a file. Repeat it for each file.', schema: {type: array, maxItems: 100, items: {type: string}}}
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/After'}
      responses:
        '200': {description: A page of files, content: {application/json: {schema: {$ref: '#/components/schemas/Files'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/grep:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: grep
      summary: Search the text files of a revision
      x-access: read
      parameters:
        - {name: q, in: query, required: true, description: 'The text to find', schema: {type: string}}
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/Path'}
        - {name: regex, in: query, description: 'Read q as a regular expression', schema: {type: boolean}}
        - {name: ignore_case, in: query, description: 'Ignore the case of letters', schema: {type: boolean}}
        - {name: context, in: query, description: 'How many lines before and after each match to include', schema: {type: integer, minimum: 0, maximum: 100}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of matching lines, content: {application/json: {schema: {$ref: '#/components/schemas/Matches'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/blame/{path}:
    parameters:
      - {$ref: '#/components/parameters/Owner'}
      - {$ref: '#/components/parameters/Name'}
      - {name: path, in: path, required: true, description: 'The path of a file, which may have slashes', schema: {type: string}}
    get:
      operationId: getBlame
      summary: Find the commit that last changed each line of a file
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
        - {name: lines, in: query, description: 'Only these lines, such as 12, 10-20 or 10-', schema: {type: string}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of ranges of lines, content: {application/json: {schema: {$ref: '#/components/schemas/Blame'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/diff:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: getDiff
      summary: Read a unified diff
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/MergeBase'}
        - {$ref: '#/components/parameters/Path'}
        - {name: binary, in: query, description: 'Include the content of binary files, so that git apply takes the patch', schema: {type: boolean}}
      responses:
        '200': {description: The patch, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/changes:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listChanges
      summary: List the files of a diff
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/From'}
        - {$ref: '#/components/parameters/MergeBase'}
        - {$ref: '#/components/parameters/Path'}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of changed files, content: {application/json: {schema: {$ref: '#/components/schemas/Changes'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/archive:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: getArchive
      summary: Download the files of a commit
      x-access: read
      parameters:
        - {$ref: '#/components/parameters/Rev'}
        - {$ref: '#/components/parameters/Path'}
        - {name: format, in: query, description: 'The kind of archive, tar.gz by default, or zip', schema: {type: string, enum: [tar.gz, tgz, zip], default: tar.gz}}
        - {name: prefix, in: query, description: 'A directory to put the files into', schema: {type: string}}
        - {name: lfs, in: query, description: 'Put the content of LFS files in place of their pointer files', schema: {type: boolean}}
      responses:
        '200': {description: The archive, content: {application/gzip: {}, application/zip: {}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/events:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listEvents
      summary: Replay events, oldest first, or wait for the next
      description: A cursor that was swept (not_retained) or is from another history (other_history) gets 410.
      x-access: read
      parameters:
        - {name: after, in: query, description: 'SEQ-DIGEST as in "next", SEQ, or "now". By default, the oldest that is retained.', schema: {type: string}}
        - {name: wait, in: query, description: 'A duration or seconds, at most 60s.', schema: {type: string, default: 25s}}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page that is empty if the wait ran out, content: {application/json: {schema: {$ref: '#/components/schemas/Events'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/webhooks:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    get:
      operationId: listWebhooks
      summary: List webhooks, with their lag and last error
      x-access: admin
      responses:
        '200': {description: All webhooks of the repository, content: {application/json: {schema: {$ref: '#/components/schemas/Webhooks'}}}}
        default: {$ref: '#/components/responses/Failed'}
    post:
      operationId: addWebhook
      summary: Send all future events to a URL
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/AddWebhook'}}}}
      responses:
        '201': {description: The webhook with its secret, content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/webhooks/{id}:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}, {name: id, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: removeWebhook
      summary: Remove a webhook
      x-access: admin
      responses:
        '200': {description: The webhook as it was, content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /repos/{owner}/{name}/lfs/purge:
    parameters: [{$ref: '#/components/parameters/Owner'}, {$ref: '#/components/parameters/Name'}]
    post:
      operationId: purgeLFS
      summary: Purge one LFS object from a repository, live or deleted, and from the forks that inherited it
      x-access: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PurgeLFS'}}}}
      responses:
        '200': {description: 'What was freed, or would be', content: {application/json: {schema: {$ref: '#/components/schemas/PurgedLFS'}}, application/x-ndjson: {schema: {$ref: '#/components/schemas/Progress'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /tokens:
    post:
      operationId: createToken
      summary: Create a token within the caller's own grants
      x-access: user
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewCredential'}}}}
      responses:
        '201': {description: 'The token, which is never shown again', content: {application/json: {schema: {$ref: '#/components/schemas/NewToken'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listTokens
      summary: List the valid tokens that the caller manages, in order of id
      x-access: user
      parameters:
        - {name: user, in: query, description: 'Only the tokens of this user', schema: {type: string}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of tokens, content: {application/json: {schema: {$ref: '#/components/schemas/Tokens'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /tokens/{id}:
    delete:
      operationId: revokeToken
      summary: Revoke a token, and every credential created with it
      x-access: user
      parameters:
        - {name: id, in: path, required: true, description: 'Its id, not the token itself', schema: {type: string}}
      responses:
        '200': {description: The revoked token, content: {application/json: {schema: {$ref: '#/components/schemas/RevokedToken'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /tokens/{id}/rotate:
    post:
      operationId: rotateToken
      summary: Create the successor of a token, which outlives it
      x-access: user
      parameters:
        - {name: id, in: path, required: true, description: 'Its id, not the token itself', schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Rotation'}}}}
      responses:
        '201': {description: 'The successor, which is never shown again', content: {application/json: {schema: {$ref: '#/components/schemas/NewToken'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /keys:
    post:
      operationId: addKey
      summary: Add an SSH public key
      x-access: user
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewKey'}}}}
      responses:
        '201': {description: The key, content: {application/json: {schema: {$ref: '#/components/schemas/Key'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listKeys
      summary: List the valid keys that the caller manages, in order of id
      x-access: user
      parameters:
        - {name: user, in: query, description: 'Only the keys of this user', schema: {type: string}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of keys, content: {application/json: {schema: {$ref: '#/components/schemas/Keys'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /keys/{id}:
    delete:
      operationId: removeKey
      summary: Remove an SSH key, and revoke the LFS tokens issued to it
      x-access: user
      parameters: [{name: id, in: path, required: true, description: The key's id or its escaped fingerprint, schema: {type: string}}]
      responses:
        '200': {description: The key, content: {application/json: {schema: {$ref: '#/components/schemas/RemovedKey'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /user:
    get:
      operationId: getCaller
      summary: Describe the caller, and what it may do now
      x-access: user
      responses:
        '200': {description: The caller, content: {application/json: {schema: {$ref: '#/components/schemas/Caller'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /users:
    post:
      operationId: addUser
      summary: Add a user
      x-access: server-admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewUser'}}}}
      responses:
        '201': {description: The user, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listUsers
      summary: List the users, by name
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of users, content: {application/json: {schema: {$ref: '#/components/schemas/Users'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /users/{user}:
    get:
      operationId: getUser
      summary: Describe a user
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/UserName'}
      responses:
        '200': {description: The user, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /users/{user}/disable:
    post:
      operationId: disableUser
      summary: Stop every token, key and session of a user, and all that they made
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/UserName'}
      responses:
        '200': {description: The user, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /users/{user}/enable:
    post:
      operationId: enableUser
      summary: Let a disabled user in again
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/UserName'}
      responses:
        '200': {description: The user, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /teams:
    post:
      operationId: addToTeam
      summary: Add users to a team, and create the team if need be
      x-access: server-admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewMembers'}}}}
      responses:
        '200': {description: The team, content: {application/json: {schema: {$ref: '#/components/schemas/Team'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listTeams
      summary: List the teams, by name
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of teams, content: {application/json: {schema: {$ref: '#/components/schemas/Teams'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /teams/{team}:
    delete:
      operationId: removeTeam
      summary: Remove a team, with its members and grants
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/TeamName'}
      responses:
        '200': {description: The removed team, content: {application/json: {schema: {$ref: '#/components/schemas/Team'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /teams/{team}/members:
    get:
      operationId: listMembers
      summary: List the members of a team, by name
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/TeamName'}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of users, content: {application/json: {schema: {$ref: '#/components/schemas/Users'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /teams/{team}/members/{user}:
    delete:
      operationId: removeMember
      summary: Take a user out of a team
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/TeamName'}
        - {$ref: '#/components/parameters/UserName'}
      responses:
        '200': {description: The user, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /grants:
    post:
      operationId: addGrants
      summary: Give grants to a user or a team
      x-access: server-admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewGrants'}}}}
      responses:
        '200': {description: All the grants that it now has, content: {application/json: {schema: {$ref: '#/components/schemas/HeldGrants'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listGrants
      summary: List the grants of users and teams
      x-access: server-admin
      parameters:
        - {name: holder, in: query, description: 'Only those of user:NAME or team:NAME', schema: {type: string}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of grants, content: {application/json: {schema: {$ref: '#/components/schemas/HeldGrants'}}}}
        default: {$ref: '#/components/responses/Failed'}
    delete:
      operationId: removeGrants
      summary: Take grants away from a user or a team
      x-access: server-admin
      parameters:
        - {name: holder, in: query, required: true, description: 'user:NAME or team:NAME', schema: {type: string}}
        - {name: repo, in: query, required: true, description: 'The pattern of names that the grants have', schema: {type: string}}
        - {name: access, in: query, description: 'Only the grants of this level', schema: {type: string}}
        - {name: ref, in: query, description: 'Only the grants with this pattern of refs', schema: {type: string}}
      responses:
        '200': {description: The removed grants, content: {application/json: {schema: {$ref: '#/components/schemas/HeldGrants'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /trusts:
    post:
      operationId: addTrust
      summary: Accept the JWTs of an issuer as passwords
      x-access: server-admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewTrust'}}}}
      responses:
        '201': {description: The trust, content: {application/json: {schema: {$ref: '#/components/schemas/Trust'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listTrusts
      summary: List the trusts, in order of id
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of trusts, content: {application/json: {schema: {$ref: '#/components/schemas/Trusts'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /trusts/{id}:
    delete:
      operationId: removeTrust
      summary: Stop accepting the JWTs of a trust
      x-access: server-admin
      parameters:
        - {name: id, in: path, required: true, description: 'Its id', schema: {type: string}}
      responses:
        '200': {description: The removed trust, content: {application/json: {schema: {$ref: '#/components/schemas/RemovedTrust'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /usage:
    get:
      operationId: listUsage
      summary: List the bytes that repositories or owners store, by name
      x-access: user
      parameters:
        - {name: by, in: query, schema: {type: string, enum: [repository, owner], default: repository}}
        - {name: name, in: query, description: 'Only this OWNER or OWNER/NAME', schema: {type: string}}
        - {name: recount, in: query, description: 'Measure every repository of the page again, and store the result. Only for the server admin, and only by repository.', schema: {type: boolean}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of usage, content: {application/json: {schema: {$ref: '#/components/schemas/Usages'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /quotas:
    put:
      operationId: setQuota
      summary: Limit what an owner or a repository may store
      x-access: server-admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewQuota'}}}}
      responses:
        '200': {description: The quota, content: {application/json: {schema: {$ref: '#/components/schemas/Quota'}}}}
        default: {$ref: '#/components/responses/Failed'}
    get:
      operationId: listQuotas
      summary: List the quotas, by name
      x-access: server-admin
      parameters:
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of quotas, content: {application/json: {schema: {$ref: '#/components/schemas/Quotas'}}}}
        default: {$ref: '#/components/responses/Failed'}
    delete:
      operationId: removeQuota
      summary: Remove a quota
      x-access: server-admin
      parameters:
        - {name: name, in: query, required: true, description: 'OWNER or OWNER/NAME', schema: {type: string}}
      responses:
        '200': {description: The removed quota, content: {application/json: {schema: {$ref: '#/components/schemas/Quota'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /audit:
    get:
      operationId: listAudit
      summary: List the changes to repositories, users, grants and credentials, newest first
      description: With a filter, a page may be short or empty although more follow.
      x-access: server-admin
      parameters:
        - {name: user, in: query, description: 'Only the changes by or to this user', schema: {type: string}}
        - {name: repo, in: query, description: 'Only the changes to repositories that match this pattern', schema: {type: string}}
        - {name: since, in: query, description: 'Only the changes at or after this time, in RFC 3339', schema: {type: string}}
        - {$ref: '#/components/parameters/After'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200': {description: A page of changes, content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /store/values:
    get:
      operationId: listStoreValues
      summary: List the store's immutable keys
      x-access: server-admin
      parameters:
        - {name: prefix, in: query, description: 'What the keys begin with', schema: {type: string}}
      responses:
        '200': {description: A line for each key, content: {application/x-ndjson: {schema: {$ref: '#/components/schemas/Listed'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /store/value:
    get:
      operationId: getStoreValue
      summary: Read an immutable value
      x-access: server-admin
      parameters:
        - {name: key, in: query, required: true, description: 'A key from the list', schema: {type: string}}
        - {name: offset, in: query, description: 'The first byte', schema: {type: integer, format: int64}}
        - {name: length, in: query, description: 'How many bytes; by default all', schema: {type: integer, format: int64}}
      responses:
        '200': {description: The bytes, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Failed'}
  /store/records:
    get:
      operationId: listStoreRecords
      summary: List the store's mutable keys
      x-access: server-admin
      parameters:
        - {name: prefix, in: query, description: 'What the keys begin with', schema: {type: string}}
      responses:
        '200': {description: A line for each key, content: {application/x-ndjson: {schema: {$ref: '#/components/schemas/Listed'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /store/record:
    get:
      operationId: getStoreRecord
      summary: Read a mutable value
      x-access: server-admin
      parameters:
        - {name: key, in: query, required: true, description: 'A key from the list', schema: {type: string}}
      responses:
        '200': {description: The value, content: {application/json: {schema: {$ref: '#/components/schemas/Record'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /store/upgrade:
    post:
      operationId: upgradeStore
      summary: Raise the store to the newest format. Stop every node of an older release first.
      x-access: server-admin
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Upgrade'}}}}
      responses:
        '200': {description: The format before and after. They are equal if the store already had the newest., content: {application/json: {schema: {$ref: '#/components/schemas/Upgraded'}}}}
        default: {$ref: '#/components/responses/Failed'}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Read this file
      x-access: anyone
      responses:
        '200': {description: The file, content: {application/yaml: {}}}
        default: {$ref: '#/components/responses/Failed'}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic}
  parameters:
    Owner: {name: owner, in: path, required: true, schema: {type: string}}
    Name: {name: name, in: path, required: true, schema: {type: string}}
    UserName: {name: user, in: path, required: true, schema: {type: string}}
    TeamName: {name: team, in: path, required: true, schema: {type: string}}
    After: {name: after, in: query, description: 'The "next" of the last page', schema: {type: string}}
    Limit: {name: limit, in: query, description: 'The most items on the page. More than 1,000 counts as 1,000.', schema: {type: integer, minimum: 1, default: 100}}
    Rev: {name: rev, in: query, description: A revision, schema: {type: string, default: HEAD}}
    Path: {name: path, in: query, description: 'A file or a directory. For commits, diffs and searches, the character * matches any text, unless a file has exactly that name.', schema: {type: string}}
    From: {name: from, in: query, description: 'The revision to start at; by default the first parent of rev', schema: {type: string}}
    SourceRepository: {name: source_repository, in: query, description: 'Look the revision up in this repository, such as a fork', schema: {type: string}}
    MergeBase: {name: merge_base, in: query, description: Start at the merge base of from and rev, schema: {type: boolean}}
  responses:
    Failed:
      description: Any status of 400 or more. 429 too_many_requests means that the caller is over its share of the node, and 503 busy that the node is full.
      headers:
        Retry-After: {description: 'With 429 and 503, the seconds to wait before trying again', schema: {type: integer}}
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
  schemas:
    Failure:
      type: object
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/Error'}
    Error:
      type: object
      required: [code, message, request_id]
      properties:
        code: {type: string, description: 'A stable code for programs to test, such as not_found'}
        message: {type: string}
        request_id: {type: string}
        paths: {type: array, items: {type: string}, description: 'The paths that conflict, up to 1,000, if that is why a landing was refused'}
    Progress:
      type: object
      description: A line of a long answer. The last has a result or an error, and an empty one keeps the connection alive.
      properties:
        progress: {type: string}
        result:
          description: What the operation answers as application/json
          x-go-type: json.RawMessage
          anyOf:
            - {$ref: '#/components/schemas/Repository'}
            - {$ref: '#/components/schemas/Compacted'}
            - {$ref: '#/components/schemas/Swept'}
            - {$ref: '#/components/schemas/Checked'}
            - {$ref: '#/components/schemas/Repaired'}
            - {$ref: '#/components/schemas/PurgedLFS'}
            - {type: array, items: {$ref: '#/components/schemas/Checked'}}
            - {type: array, items: {$ref: '#/components/schemas/Repaired'}}
        error: {$ref: '#/components/schemas/Error', x-go-type-skip-optional-pointer: false}
    Repository:
      type: object
      required: [name, id, object_format, default_branch, visibility, seq, size, packs]
      properties:
        name: {type: string}
        id: {type: string, description: 'Differs between repositories that had the same name'}
        object_format: {type: string, description: 'sha1 or sha256'}
        default_branch: {type: string}
        visibility: {type: string, description: 'public or private'}
        seq: {type: integer, format: uint64, description: 'The number of its latest change'}
        size: {type: integer, format: int64, description: 'The bytes of its packs, without LFS objects and retained history'}
        lfs_size: {type: integer, format: int64, x-go-type-skip-optional-pointer: false, description: 'The bytes of its LFS objects, with those that a fork inherited. Only listRepositories gives it, to a caller with a grant.'}
        packs: {type: integer}
        forked_by: {type: string, description: 'The user who made it, if it is a fork'}
        expires_at: {type: string, format: date-time, description: 'When it will be deleted, if it is a fork that expires'}
        deleted_at: {type: string, format: date-time, description: 'In a list of deleted repositories, when it was deleted'}
        deleted_by: {type: string}
        skip: {type: integer, description: 'In a list of deleted repositories, the "skip" that undeletes this one'}
        error: {type: string, description: 'In a list, why the repository cannot be read. Every field but the name is then empty.'}
    Repositories:
      type: object
      required: [repositories]
      properties:
        repositories: {type: array, items: {$ref: '#/components/schemas/Repository'}}
        next: {type: string, description: 'The "after" of the next page'}
    Create:
      type: object
      required: [name]
      properties:
        name: {type: string, description: 'OWNER/NAME'}
        object_format: {type: string, enum: [sha1, sha256], description: 'The default is sha1.'}
        public: {type: boolean}
    Rename:
      type: object
      required: [name]
      properties:
        name: {type: string, description: 'The new OWNER/NAME'}
    NewFork:
      type: object
      properties:
        name: {type: string, description: OWNER/NAME}
        at: {type: integer, format: uint64, description: 'The change of the source to start from. By default, its latest.'}
        expires: {type: string, description: 'A duration such as 1h, after which the fork is deleted'}
    Forks:
      type: object
      required: [forks]
      properties:
        forks: {type: array, items: {$ref: '#/components/schemas/Repository'}}
        next: {type: string, description: 'The "after" of the next page'}
    Undelete:
      type: object
      properties:
        name: {type: string, description: 'OWNER/NAME. The default is the old one.'}
        skip: {type: integer, minimum: 0, x-go-type: uint, description: "How many of the name's deleted repositories to skip, newest first"}
    DefaultBranch:
      type: object
      required: [branch]
      properties:
        branch: {type: string}
    Visibility:
      type: object
      required: [visibility]
      properties:
        visibility: {type: string, enum: [public, private]}
    Rule:
      type: object
      description: Forbids force pushes to some refs, and their deletion. A request that leaves out require_checks, require_approvals or approvers keeps what the rule has there.
      required: [ref]
      properties:
        ref: {type: string, description: 'A pattern of refs'}
        allow: {type: array, items: {type: string}, description: 'If not empty, the only users who may update these refs'}
        require_checks: {type: array, items: {$ref: '#/components/schemas/RequiredCheck'}, x-omitempty: false, description: 'The checks that must have succeeded for a commit before a ref moves to it'}
        require_approvals: {type: integer, minimum: 0, x-go-type-skip-optional-pointer: false, description: 'How many users must have approved the commit'}
        approvers: {type: array, items: {type: string}, x-omitempty: false, description: 'Patterns of the users whose reviews count. If there are none, any writer''s do.'}
    RequiredCheck:
      type: object
      required: [name, user]
      properties:
        name: {type: string}
        user: {type: string, description: 'The user who must have reported it, or a pattern of users'}
    Rules:
      type: object
      required: [rules]
      properties:
        rules: {type: array, items: {$ref: '#/components/schemas/Rule'}}
    Log:
      type: object
      required: [entries, horizon]
      properties:
        entries: {type: array, items: {$ref: '#/components/schemas/LogEntry'}}
        next: {type: integer, format: uint64, description: 'The "before" of the next page'}
        horizon: {type: integer, format: uint64, description: 'The oldest change that is retained'}
        public_since: {type: integer, format: uint64, description: 'On the last page for a caller without a grant, if earlier changes are private: the change that made the repository public'}
    LogEntry:
      type: object
      description: One transaction. For a caller without a grant, credential, address and request_id are empty and push_options is left out.
      required: [seq, time, action, user, credential, address, request_id, updates]
      properties:
        seq: {type: integer, format: uint64, description: 'The number of the change. Transactions that were published together share it.'}
        time: {type: string, format: date-time}
        action: {type: string, description: 'Such as push, create, rename, restore, protect, check or review'}
        user: {type: string}
        credential: {type: string}
        address: {type: string}
        request_id: {type: string}
        push_options: {type: array, items: {type: string}}
        updates: {type: array, items: {$ref: '#/components/schemas/Update'}}
        updates_omitted: {type: integer, description: 'How many updates are left out after the first 10,000, or 1,000 in an event. The log of a single ref still shows them.'}
        head: {type: string, description: 'The branch that HEAD was moved to'}
        restored: {type: integer, format: uint64, description: 'The change that a restore or a repair went back to'}
        source: {type: string, description: 'A fork''s source, if the caller has a grant for it'}
        renamed_from: {type: string, description: 'In a rename, the name before it, if the caller may know it'}
        renamed_to: {type: string, description: 'In a rename, the name after it'}
        rule: {$ref: '#/components/schemas/Rule'}
        landing: {$ref: '#/components/schemas/Landing'}
        check: {$ref: '#/components/schemas/Check'}
        review: {$ref: '#/components/schemas/Review'}
    Landing:
      type: object
      description: How the server brought a change onto a branch, in a push
      required: [ref, strategy]
      properties:
        ref: {type: string}
        strategy: {type: string, enum: [merge, squash, rebase, ff, revert, cherry-pick]}
        source: {type: string, description: 'The commit that was brought in, as it was submitted'}
    Update:
      type: object
      description: The move of a ref. An id is empty where the ref does not exist.
      required: [ref, old, new]
      properties:
        ref: {type: string}
        old: {type: string}
        new: {type: string}
    Restore:
      type: object
      description: Give either seq or time.
      properties:
        seq: {type: integer, format: uint64}
        time: {type: string, format: date-time}
        ref: {type: string, description: 'Restore only this ref, or the refs matching a pattern with *. pruned:PATTERN brings back only what a prune of that pattern deleted in the next change.'}
        dry_run: {type: boolean}
    Restored:
      type: object
      required: [restored, updates, dry_run]
      properties:
        seq: {type: integer, format: uint64, description: 'The restore''s own change, if it made one'}
        restored: {type: integer, format: uint64}
        updates: {type: array, items: {$ref: '#/components/schemas/Update'}}
        head: {type: string}
        dry_run: {type: boolean}
    Compact:
      type: object
      properties:
        full: {type: boolean}
    Compacted:
      type: object
      required: [before, after]
      properties:
        before: {$ref: '#/components/schemas/Repository'}
        after: {$ref: '#/components/schemas/Repository'}
    Upgrade:
      type: object
      properties:
        dry_run: {type: boolean}
    Upgraded:
      type: object
      required: [from, to, dry_run]
      properties:
        from: {type: integer, description: The format that the store had}
        to: {type: integer, description: 'The format that it has now, or would have'}
        dry_run: {type: boolean}
    GC:
      type: object
      properties:
        retain: {type: string, description: 'A duration such as 14d, or "forever". By default, the retention period.'}
        dry_run: {type: boolean}
    Swept:
      type: object
      required: [keys, bytes, horizon, pins, emptied, retain, dry_run]
      properties:
        keys: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        horizon: {type: integer, format: uint64}
        pins: {type: integer, description: 'How many forks keep older data from being deleted'}
        emptied: {type: integer, description: 'How many deleted repositories of this name can no longer be undeleted'}
        retain: {type: string}
        dry_run: {type: boolean}
        shortens: {type: boolean, description: 'Whether this sweep keeps less history than the stored retention period'}
        damage: {type: string, description: 'The damage because of which older data was kept'}
    Checked:
      type: object
      required: [name, manifests, values, bytes, lfs_objects, lfs_bytes, problems]
      properties:
        name: {type: string}
        manifests: {type: integer}
        values: {type: integer}
        bytes: {type: integer, format: int64}
        lfs_objects: {type: integer}
        lfs_bytes: {type: integer, format: int64}
        problems: {type: array, items: {type: string}, description: 'Empty if nothing is damaged'}
    Repair:
      type: object
      properties:
        to: {type: string, description: 'The change to go back to, as SEQ or SEQ-DIGEST'}
        dry_run: {type: boolean}
        plan: {type: string, description: 'The plan from an earlier answer. The repair is refused if it would now do anything else.'}
    RepairAll:
      type: object
      properties:
        dry_run: {type: boolean}
        plans: {type: object, additionalProperties: {type: string}, description: 'Repair only these ids, each by its plan'}
    Repaired:
      type: object
      required: [name, id, dry_run, done, findings, dropped]
      properties:
        name: {type: string}
        id: {type: string}
        deleted: {type: boolean}
        dry_run: {type: boolean}
        done: {type: array, items: {$ref: '#/components/schemas/Finding'}, description: 'The findings that were fixed'}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}, description: 'The findings that remain. Empty if nothing is damaged.'}
        plan: {type: string, description: 'Identifies the fixes of the findings, if they have any'}
        dropped: {type: array, items: {$ref: '#/components/schemas/Dropped'}, description: 'The changes that a rollback has dropped, or would drop'}
        newest: {type: integer, format: uint64, description: 'The highest change that is stored, if the pointer is unusable'}
    Finding:
      type: object
      required: [problem]
      properties:
        key: {type: string}
        problem: {type: string}
        copyable: {type: boolean, description: 'Whether a backup''s copy of the key can fix the problem'}
        fix: {type: string, description: 'What a repair does about it'}
        advice: {type: string, description: 'What an operator can do, if there is no fix'}
    Dropped:
      type: object
      required: [seq, updates]
      properties:
        seq: {type: integer, format: uint64}
        unreadable: {type: boolean, description: 'Nothing else is known of the change'}
        action: {type: string}
        user: {type: string}
        updates: {type: array, items: {$ref: '#/components/schemas/Update'}}
    Ref:
      type: object
      required: [name, id]
      properties:
        name: {type: string}
        id: {type: string}
        peeled: {type: string}
    Refs:
      type: object
      required: [refs]
      properties:
        refs: {type: array, items: {$ref: '#/components/schemas/Ref'}}
        next: {type: string}
    SetRef:
      type: object
      required: [new]
      properties:
        old: {type: string}
        new: {type: string}
    Person:
      type: object
      properties:
        name: {type: string, x-omitempty: false, x-omitzero: false}
        email: {type: string, x-omitempty: false, x-omitzero: false}
        time: {type: string, format: date-time}
    Commit:
      type: object
      required: [id, tree, parents, author, committer, message]
      properties:
        id: {type: string}
        tree: {type: string}
        parents: {type: array, items: {type: string}}
        author: {$ref: '#/components/schemas/Person'}
        committer: {$ref: '#/components/schemas/Person'}
        message: {type: string}
        path: {type: string, description: 'With follow, the path of the file in this commit'}
        old_path: {type: string, description: 'With follow, the path that this commit renamed or copied the file from'}
    Commits:
      type: object
      required: [commits]
      properties:
        commits: {type: array, items: {$ref: '#/components/schemas/Commit'}}
        next: {type: string}
    Tree:
      type: object
      required: [id, entries]
      properties:
        id: {type: string}
        entries: {type: array, items: {$ref: '#/components/schemas/TreeEntry'}}
        next: {type: string}
    TreeEntry:
      type: object
      required: [name, type, mode, id, size]
      properties:
        name: {type: string}
        type: {type: string, enum: [blob, tree, commit]}
        mode: {type: string}
        id: {type: string}
        size: {type: integer, format: int64}
    Branches:
      type: object
      required: [branches]
      properties:
        base: {type: string, description: 'The commit that ahead and behind count from'}
        branches: {type: array, items: {$ref: '#/components/schemas/Branch'}}
        next: {type: string}
    Branch:
      type: object
      required: [name, ref, id, default]
      properties:
        name: {type: string, description: 'The short name, such as main'}
        ref: {type: string}
        id: {type: string}
        default: {type: boolean}
        date: {type: string, format: date-time, description: 'When its commit was committed'}
        author: {type: string, description: 'The name of that commit''s author'}
        subject: {type: string, description: 'The first line of that commit''s message'}
        ahead: {type: integer, x-go-type-skip-optional-pointer: false, description: 'How many commits only the branch has. It is left out if it is unknown.'}
        behind: {type: integer, x-go-type-skip-optional-pointer: false, description: 'How many commits only the base has. It is left out if it is unknown.'}
    Files:
      type: object
      required: [rev, files]
      properties:
        rev: {type: string, description: 'The id that the revision resolved to'}
        files: {type: array, items: {$ref: '#/components/schemas/File'}}
        next: {type: string}
    File:
      type: object
      description: It has one of content, content_base64 and error.
      required: [path, size]
      properties:
        path: {type: string}
        mode: {type: string}
        id: {type: string}
        size: {type: integer, format: int64}
        content: {type: string, x-go-type-skip-optional-pointer: false, description: 'The content, if it is UTF-8 without a NUL'}
        content_base64: {type: string, contentEncoding: base64, description: 'Any other content'}
        error: {type: string, description: 'The code of the reason why there is no content, such as no_such_path or too_large'}
        message: {type: string, description: 'That reason in words'}
    Matches:
      type: object
      required: [rev, matches]
      properties:
        rev: {type: string, description: 'The id that the revision resolved to'}
        matches: {type: array, items: {$ref: '#/components/schemas/Match'}}
        next: {type: string}
    Match:
      type: object
      required: [path, line, text]
      properties:
        path: {type: string}
        line: {type: integer}
        text: {type: string}
        truncated: {type: boolean, description: 'The line is very long, and text is only the part around its first match'}
        before: {type: array, items: {type: string}, description: 'With context, the lines before this one'}
        after: {type: array, items: {type: string}, description: 'With context, the lines after this one'}
        context_truncated: {type: boolean, description: 'One of those lines is very long, and only its start is given'}
    Blame:
      type: object
      required: [rev, ranges]
      properties:
        rev: {type: string, description: 'The commit that the revision resolved to'}
        ranges: {type: array, items: {$ref: '#/components/schemas/BlameRange'}}
        next: {type: string}
    BlameRange:
      type: object
      required: [start, end, commit, path, original_start, author, committer, subject]
      properties:
        start: {type: integer, description: 'The first line, counting from 1'}
        end: {type: integer, description: 'The last line'}
        commit: {type: string, description: 'The commit that last changed these lines'}
        path: {type: string, description: 'The path of the file in that commit'}
        original_start: {type: integer, description: 'The number of the first line in that commit'}
        author: {$ref: '#/components/schemas/Person'}
        committer: {$ref: '#/components/schemas/Person'}
        subject: {type: string, description: 'The first line of that commit''s message'}
        previous: {type: string, description: 'The parent commit that has the file as it was before, unless that commit added the file'}
        previous_path: {type: string, description: 'The path of the file in that parent'}
    Changes:
      type: object
      required: [from, to, changes]
      properties:
        from: {type: string}
        to: {type: string}
        changes: {type: array, items: {$ref: '#/components/schemas/Change'}}
        next: {type: string}
    Change:
      type: object
      required: [status, path, additions, deletions, binary]
      properties:
        status: {type: string, enum: [added, deleted, modified, renamed]}
        path: {type: string}
        mode: {type: string}
        id: {type: string}
        old_path: {type: string}
        old_mode: {type: string}
        old_id: {type: string}
        additions: {type: integer}
        deletions: {type: integer}
        binary: {type: boolean}
    NewCommit:
      type: object
      required: [message]
      properties:
        branch: {type: string}
        parent: {type: string}
        from: {type: string}
        orphan: {type: boolean}
        message: {type: string}
        author: {$ref: '#/components/schemas/Person'}
        committer: {$ref: '#/components/schemas/Person'}
        changes: {type: array, items: {$ref: '#/components/schemas/Edit'}}
        patch: {type: string, description: 'A patch that git apply would take, in place of changes'}
        patch_base64: {type: string, contentEncoding: base64, description: 'The same, for a patch that is not UTF-8'}
        allow_empty: {type: boolean}
        rebase: {type: boolean, description: 'Take parent as the commit that the changes were made against, and land them on wherever the branch is now'}
        key: {type: string, description: 'With rebase, any text that tells this request from an otherwise equal one'}
    Edit:
      type: object
      required: [path]
      properties:
        path: {type: string}
        content: {type: string, x-go-type-skip-optional-pointer: false}
        content_base64: {type: string, contentEncoding: base64, x-omitempty: false}
        mode: {type: string}
        delete: {type: boolean}
        edits: {type: array, items: {$ref: '#/components/schemas/Replacement'}, description: 'Replacements in the file''s present text'}
    Replacement:
      type: object
      required: [old_text, new_text]
      properties:
        old_text: {type: string, description: 'It must occur exactly once.'}
        new_text: {type: string, x-go-type: '*string', description: 'It is empty to delete the old text.'}
    Committed:
      type: object
      required: [commit, update]
      properties:
        commit: {$ref: '#/components/schemas/Commit'}
        update: {$ref: '#/components/schemas/Update'}
        repeated: {type: boolean, description: 'With rebase, this is the result of an earlier request'}
    NewMerge:
      type: object
      required: [source]
      properties:
        source: {type: string, description: A revision}
        target: {type: string, description: 'A branch. By default, the default branch.'}
        strategy: {type: string, enum: [merge, squash, rebase, ff], description: 'The default is merge.'}
        source_repository: {type: string, description: 'OWNER/NAME of a repository that the caller may read, such as a fork, in which to look source up'}
        message: {type: string, description: 'For the commit of a merge or a squash'}
        author: {$ref: '#/components/schemas/Person'}
        key: {type: string, description: 'Any text that tells this landing from an earlier one of the same commit'}
        delete_source: {type: boolean, description: 'Delete the branch that source names, unless it has moved meanwhile'}
        dry_run: {type: boolean}
    Landed:
      type: object
      required: [commit, update]
      properties:
        commit: {$ref: '#/components/schemas/Commit'}
        update: {$ref: '#/components/schemas/Update'}
        repeated: {type: boolean, description: 'This is the result of an earlier request'}
        source_deleted: {type: boolean}
        source_kept: {type: string, description: 'Why the source was not deleted, although that was asked for'}
        dry_run: {type: boolean}
    NewRevert:
      type: object
      description: Give either commits or user.
      properties:
        commits: {type: array, items: {type: string}, description: Revisions}
        user: {type: string, description: 'Undo what this user brought to the branch, according to the log'}
        since: {type: string, format: date-time, description: 'With user, only what arrived from then on'}
        target: {type: string, description: 'A branch. By default, the default branch.'}
        new_branch: {type: string, description: 'Leave target as it is, and put the commits on this new branch that starts there'}
        author: {$ref: '#/components/schemas/Person'}
        key: {type: string, description: 'Any text that tells this request from an otherwise equal one'}
        dry_run: {type: boolean}
    NewCherryPick:
      type: object
      required: [commits]
      properties:
        commits: {type: array, items: {type: string}, description: 'Revisions, in the order in which to apply them'}
        target: {type: string, description: 'A branch. By default, the default branch.'}
        new_branch: {type: string, description: 'Leave target as it is, and put the commits on this new branch that starts there'}
        key: {type: string, description: 'Any text that tells this request from an otherwise equal one'}
        dry_run: {type: boolean}
    Picked:
      type: object
      required: [commit, update, commits]
      properties:
        commit: {$ref: '#/components/schemas/Commit'}
        update: {$ref: '#/components/schemas/Update'}
        commits: {type: array, items: {type: string}, description: 'The ids of the commits that were undone or applied, in that order'}
        repeated: {type: boolean, description: 'This is the result of an earlier request'}
        dry_run: {type: boolean}
    NewCheck:
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        state: {type: string, enum: [pending, success, failure]}
        url: {type: string, description: 'An http or https link to the details'}
        description: {type: string}
        source_repository: {type: string, description: 'Look the revision up in this repository, such as a fork'}
    Check:
      type: object
      required: [commit, name, state, user, time]
      properties:
        commit: {type: string}
        name: {type: string}
        state: {type: string, enum: [pending, success, failure]}
        url: {type: string}
        description: {type: string}
        user: {type: string}
        named_by_pattern: {type: boolean, description: 'The user''s name was chosen through a wildcard of may_issue, so the report does not count where a rule names users'}
        time: {type: string, format: date-time}
    Checks:
      type: object
      required: [checks]
      properties:
        checks: {type: array, items: {$ref: '#/components/schemas/Check'}}
    NewReview:
      type: object
      required: [state]
      properties:
        target: {type: string, description: 'A branch, or the full name of another ref. By default, the default branch.'}
        state: {type: string, enum: [approve, reject]}
        note: {type: string}
        source_repository: {type: string, description: 'Look the revision up in this repository, such as a fork'}
    Review:
      type: object
      required: [commit, target, state, user, time]
      properties:
        commit: {type: string}
        target: {type: string, description: The full name of the ref}
        state: {type: string, enum: [approve, reject]}
        note: {type: string}
        user: {type: string}
        named_by_pattern: {type: boolean, description: 'The user''s name was chosen through a wildcard of may_issue, so the report does not count where a rule names users'}
        time: {type: string, format: date-time}
        own_work: {type: boolean, description: 'The user pushed what would land, so an approval does not count'}
    Reviews:
      type: object
      required: [reviews]
      properties:
        reviews: {type: array, items: {$ref: '#/components/schemas/Review'}}
    Prune:
      type: object
      required: [ref]
      properties:
        ref: {type: string, description: 'A pattern of refs'}
        merged: {type: boolean, description: 'Only those whose commit is on the default branch, or has landed there'}
        older_than: {type: string, description: 'Only those that have not moved for this long, such as 7d'}
        dry_run: {type: boolean}
    Pruned:
      type: object
      required: [updates, dry_run]
      properties:
        seq: {type: integer, format: uint64, description: 'The change that deleted them, if there was one. To undo it, restore the change before it, with the ref pruned:PATTERN.'}
        updates: {type: array, items: {$ref: '#/components/schemas/Update'}}
        kept: {type: array, items: {$ref: '#/components/schemas/KeptRef'}, description: 'The refs that were selected, but may not be deleted'}
        dry_run: {type: boolean}
    KeptRef:
      type: object
      required: [ref, reason]
      properties:
        ref: {type: string}
        reason: {type: string}
    Events:
      type: object
      required: [events, next, more]
      properties:
        events: {type: array, items: {$ref: '#/components/schemas/RepoEvent'}}
        next: {type: string, description: The next request's "after"}
        more: {type: boolean}
    RepoEvent:
      type: object
      description: Also the body of a webhook's request. It has either data or gap.
      required: [id, type, timestamp, repository, repository_id, seq, digest]
      properties:
        id: {type: string}
        type: {type: string, description: The log's action or "gap"}
        timestamp: {type: string, format: date-time}
        repository: {type: string}
        repository_id: {type: string}
        seq: {type: integer, format: uint64}
        digest: {type: string}
        data: {$ref: '#/components/schemas/LogEntry', x-go-type-skip-optional-pointer: false}
        gap: {$ref: '#/components/schemas/Gap', x-go-type-skip-optional-pointer: false}
    Gap:
      type: object
      required: [after, reason]
      properties:
        after: {type: integer, format: uint64}
        reason: {type: string, enum: [not_retained, other_history, damaged]}
    AddWebhook:
      type: object
      required: [url]
      properties:
        url: {type: string}
    AddedWebhook:
      type: object
      required: [repository, id, url, user, created_at]
      properties:
        repository: {type: string}
        id: {type: string}
        url: {type: string}
        user: {type: string}
        credential: {type: string, description: 'The id of the credential that added the webhook. If it is empty, any of the user''s credentials may have.'}
        created_at: {type: string, format: date-time}
    Webhook:
      type: object
      required: [id, url, user, created_at, state, seq, behind, lag_seconds]
      properties:
        id: {type: string}
        url: {type: string}
        secret: {type: string, description: The secret that signs deliveries. It is returned only when the webhook is added.}
        user: {type: string}
        created_at: {type: string, format: date-time}
        state: {type: string, enum: [ok, retrying, disabled, damaged]}
        seq: {type: integer, format: uint64, description: The change up to which all events have been delivered}
        behind: {type: integer, format: uint64}
        lag_seconds: {type: integer, format: int64}
        last_error: {type: string}
        last_error_at: {type: string, format: date-time}
        next_attempt_at: {type: string, format: date-time}
    Webhooks:
      type: object
      required: [webhooks]
      properties:
        webhooks: {type: array, items: {$ref: '#/components/schemas/Webhook'}}
    PurgeLFS:
      type: object
      required: [oid]
      properties:
        oid: {type: string, description: The object's SHA-256}
        dry_run: {type: boolean}
    PurgedLFS:
      type: object
      required: [oid, keys, bytes, inherited, dry_run]
      properties:
        oid: {type: string}
        keys: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        inherited: {type: boolean, description: The bytes stay with the repository that this one was forked from}
        missing: {type: boolean, description: 'The object was lost or never uploaded, and is now recorded as purged'}
        dry_run: {type: boolean}
    Grant:
      type: object
      required: [repo, access]
      properties:
        repo: {type: string, description: 'A pattern of names'}
        access: {type: string, enum: [read, write, admin]}
        ref: {type: string, description: 'A pattern of the refs that a writer may change'}
    NewCredential:
      type: object
      description: Without grants, the credential may do whatever its user may do at the time.
      properties:
        user: {type: string, description: 'By default the caller''s. Only the server''s admin may give another, or a token whose may_issue matches it.'}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        may_issue: {type: array, items: {type: string}, description: 'Patterns of the users for whom the token may create credentials'}
        expires: {type: string, description: 'A duration such as 14d'}
    Credential:
      type: object
      required: [id, user, grants, created_at]
      properties:
        id: {type: string}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        may_issue: {type: array, items: {type: string}}
        follows_user: {type: boolean, description: 'Set if it may do whatever its user may do at the time. Its grants are then empty.'}
        made_by: {type: string, description: 'The id of the credential that made it, unless the server''s admin did'}
        rotated_from: {type: string, description: 'The id of the token that it succeeds'}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
    NewToken:
      type: object
      required: [id, user, grants, created_at, token]
      properties:
        id: {type: string}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        may_issue: {type: array, items: {type: string}}
        follows_user: {type: boolean, description: 'Set if it may do whatever its user may do at the time. Its grants are then empty.'}
        made_by: {type: string, description: 'The id of the credential that made it, unless the server''s admin did'}
        rotated_from: {type: string, description: 'The id of the token that it succeeds'}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        token: {type: string}
    RevokedToken:
      type: object
      required: [id, user, grants, created_at, webhooks]
      properties:
        id: {type: string}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        may_issue: {type: array, items: {type: string}}
        follows_user: {type: boolean, description: 'Set if it may do whatever its user may do at the time. Its grants are then empty.'}
        made_by: {type: string, description: 'The id of the credential that made it, unless the server''s admin did'}
        rotated_from: {type: string, description: 'The id of the token that it succeeds'}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        successors: {type: array, items: {type: string}, description: 'The ids of the tokens that came from it by rotation, and still work'}
        successors_error: {type: string, description: Why the list of successors may be incomplete}
        webhooks: {type: array, description: 'The webhooks that were added with this credential, or with one created from it. They stay active.', items: {$ref: '#/components/schemas/AddedWebhook'}}
        webhooks_error: {type: string, description: Why the list of webhooks may be incomplete}
    Tokens:
      type: object
      required: [tokens]
      properties:
        tokens: {type: array, items: {$ref: '#/components/schemas/Credential'}}
        next: {type: string, description: 'The "after" of the next page'}
    NewKey:
      type: object
      description: Without grants, the key may do whatever its user may do at the time.
      required: [public_key]
      properties:
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        expires: {type: string, description: A duration such as 14d}
        public_key: {type: string, description: The text of the key's file}
    Key:
      type: object
      required: [id, user, grants, created_at, fingerprint, public_key]
      properties:
        id: {type: string}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        follows_user: {type: boolean, description: 'Set if it may do whatever its user may do at the time. Its grants are then empty.'}
        made_by: {type: string}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        fingerprint: {type: string, description: As ssh-keygen -l shows it}
        public_key: {type: string, description: A line of authorized_keys without its comment}
        comment: {type: string}
    RemovedKey:
      type: object
      required: [id, user, grants, created_at, fingerprint, public_key, webhooks]
      properties:
        id: {type: string}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        follows_user: {type: boolean, description: 'Set if it may do whatever its user may do at the time. Its grants are then empty.'}
        made_by: {type: string}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        fingerprint: {type: string, description: As ssh-keygen -l shows it}
        public_key: {type: string, description: A line of authorized_keys without its comment}
        comment: {type: string}
        webhooks: {type: array, description: 'The webhooks that were added with this credential, or with one created from it. They stay active.', items: {$ref: '#/components/schemas/AddedWebhook'}}
        webhooks_error: {type: string, description: Why the list of webhooks may be incomplete}
    Keys:
      type: object
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: '#/components/schemas/Key'}}
        next: {type: string}
    Rotation:
      type: object
      properties:
        expires: {type: string, description: 'How long the successor works, as a duration such as 14d'}
    Caller:
      type: object
      required: [user, credential, teams, grants]
      properties:
        user: {type: string}
        admin: {type: boolean, description: 'Set for the server''s admin, who may do anything'}
        credential: {type: string, description: 'The id of the credential'}
        teams: {type: array, items: {type: string}}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}, description: 'What the caller may do now'}
        follows_user: {type: boolean, description: 'Set if the grants are whatever the user has'}
        expires_at: {type: string, format: date-time}
    NewUser:
      type: object
      required: [name]
      properties:
        name: {type: string}
        issuer: {type: string, description: 'With subject, the person who signs in as this user by OIDC'}
        subject: {type: string}
    User:
      type: object
      required: [name, disabled, teams, grants, created_at]
      properties:
        name: {type: string}
        disabled: {type: boolean}
        issuer: {type: string, description: 'With subject, the person who signs in as this user by OIDC'}
        subject: {type: string}
        teams: {type: array, items: {type: string}}
        grants: {type: array, items: {$ref: '#/components/schemas/HeldGrant'}, description: 'The user''s own grants. For a single user, also those of their teams.'}
        created_at: {type: string, format: date-time}
    Users:
      type: object
      required: [users]
      properties:
        users: {type: array, items: {$ref: '#/components/schemas/User'}}
        next: {type: string, description: 'The "after" of the next page'}
    NewMembers:
      type: object
      required: [name]
      properties:
        name: {type: string, description: 'The team''s name'}
        users: {type: array, items: {type: string}}
    Team:
      type: object
      required: [name, grants]
      properties:
        name: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
    Teams:
      type: object
      required: [teams]
      properties:
        teams: {type: array, items: {$ref: '#/components/schemas/Team'}}
        next: {type: string, description: 'The "after" of the next page'}
    NewGrants:
      type: object
      required: [holder, grants]
      properties:
        holder: {type: string, description: 'user:NAME or team:NAME'}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
    HeldGrant:
      type: object
      required: [holder, repo, access]
      properties:
        holder: {type: string, description: 'user:NAME or team:NAME'}
        repo: {type: string, description: 'A pattern of names'}
        access: {type: string, enum: [read, write, admin]}
        ref: {type: string, description: 'A pattern of the refs that a writer may change'}
    HeldGrants:
      type: object
      required: [grants]
      properties:
        grants: {type: array, items: {$ref: '#/components/schemas/HeldGrant'}}
        next: {type: string, description: 'The "after" of the next page'}
    NewTrust:
      type: object
      required: [audience, claims, user, grants]
      properties:
        issuer: {type: string, description: 'The value of the claim iss. Without jwks, also the URL at which its keys are discovered.'}
        jwks: {type: string, description: 'The text of a JSON Web Key Set with public keys'}
        audience: {type: string}
        claims: {type: object, additionalProperties: {type: string}, description: 'A pattern for each named claim. All must match.'}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
    Trust:
      type: object
      required: [id, audience, claims, user, grants, created_at]
      properties:
        id: {type: string}
        issuer: {type: string}
        key_ids: {type: array, items: {type: string}, description: 'The ids of the keys, if they were given as a JSON Web Key Set'}
        audience: {type: string}
        claims: {type: object, additionalProperties: {type: string}, description: 'A pattern for each named claim. All must match.'}
        user: {type: string}
        grants: {type: array, items: {$ref: '#/components/schemas/Grant'}}
        created_at: {type: string, format: date-time}
    RemovedTrust:
      type: object
      required: [trust, webhooks]
      properties:
        trust: {$ref: '#/components/schemas/Trust'}
        webhooks: {type: array, description: 'The webhooks that were added with its JWTs. They stay active.', items: {$ref: '#/components/schemas/AddedWebhook'}}
        webhooks_error: {type: string, description: Why the list of webhooks may be incomplete}
    Trusts:
      type: object
      required: [trusts]
      properties:
        trusts: {type: array, items: {$ref: '#/components/schemas/Trust'}}
        next: {type: string, description: 'The "after" of the next page'}
    Usage:
      type: object
      description: Bytes in the store. What a fork shares counts once, for the repository that stores it.
      required: [name, packs, lfs, history, total]
      properties:
        name: {type: string, description: 'OWNER or OWNER/NAME'}
        deleted: {type: boolean, description: 'Set if only deleted repositories hold bytes under this name'}
        packs: {type: integer, format: int64, description: 'The current packs, with their indexes and the refs'}
        lfs: {type: integer, format: int64}
        history: {type: integer, format: int64, description: 'What is kept only for earlier changes, and all that deleted repositories hold'}
        total: {type: integer, format: int64}
        quota: {type: integer, format: int64, x-go-type-skip-optional-pointer: false, description: 'Left out if there is none'}
        shared: {type: integer, format: int64, description: 'What a fork reads from the repositories that store it. It is not part of the total.'}
        estimated: {type: boolean, description: 'Set if the repository has changed since it was measured. Only packs is then up to date.'}
        error: {type: string, description: 'Why the figures are unknown'}
    Usages:
      type: object
      required: [usage]
      properties:
        usage: {type: array, items: {$ref: '#/components/schemas/Usage'}}
        warning: {type: string, description: 'Set if the quotas cannot be read'}
        next: {type: string, description: 'The "after" of the next page'}
    NewQuota:
      type: object
      required: [name, size]
      properties:
        name: {type: string, description: 'OWNER or OWNER/NAME'}
        size: {type: string, description: 'A size such as 10GiB'}
    Quota:
      type: object
      required: [name, size]
      properties:
        name: {type: string, description: 'OWNER or OWNER/NAME'}
        size: {type: integer, format: int64, description: 'In bytes'}
        used: {type: integer, format: int64, description: 'What the owner or the repository stores. Only setQuota gives it.'}
    Quotas:
      type: object
      required: [quotas]
      properties:
        quotas: {type: array, items: {$ref: '#/components/schemas/Quota'}}
        next: {type: string, description: 'The "after" of the next page'}
    AuditEntry:
      type: object
      description: A change to a repository has repository, repository_id and change. Any other has a target.
      required: [time, action, user, credential, address, request_id]
      properties:
        time: {type: string, format: date-time}
        action: {type: string}
        user: {type: string, description: 'Who made the change'}
        credential: {type: string}
        address: {type: string}
        request_id: {type: string}
        repository: {type: string, description: 'The repository''s name at that time'}
        repository_id: {type: string}
        change: {$ref: '#/components/schemas/LogEntry'}
        target: {type: string, description: 'What was changed, such as user:NAME or token:ID'}
        users: {type: array, items: {type: string}, description: 'The users whom it affects'}
        repositories: {type: array, items: {type: string}, description: 'The names or patterns of the repositories that it affects'}
        details: {type: object, additionalProperties: {type: string}}
        outcome_unknown: {type: boolean, description: 'Set if the change may not have been made'}
    Audit:
      type: object
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: '#/components/schemas/AuditEntry'}}
        next: {type: string, description: 'The "after" of the next page'}
        damaged: {type: array, items: {type: string}, description: 'The keys of the parts of the log that could not be read'}
    Listed:
      type: object
      description: A line of a listing. The last line has only the field end, so that a client can detect a truncated listing.
      properties:
        key: {type: string}
        size: {type: integer, format: int64}
        end: {type: boolean}
    Record:
      type: object
      required: [data, version]
      properties:
        data: {type: string, contentEncoding: base64}
        version: {type: string}
