package keys

// These keys are the working notes of upkeep.
const (
	// PatrolPrefix begins the keys by which nodes share the patrol: PatrolSchedule, and the number of each part of a round.
	PatrolPrefix   = "upkeep/patrol/"
	PatrolSchedule = PatrolPrefix + "schedule"

	// SummaryPrefix begins, within a repository, the keys of the summaries that sweeps leave for later sweeps.
	SummaryPrefix = "summaries/"
)
