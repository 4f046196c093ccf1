package issuer

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Claims are the members of a token's JSON object.
type Claims map[string]any

// UnmarshalJSON keeps numbers as they were written, since a float64 would round a long id.
func (c *Claims) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}

// Values returns a claim as text: a string, number or boolean, or those in a list. It reports whether the claim
// exists. If none has exactly the name, then dots in it lead into objects, as in "realm_access.roles".
func (c Claims) Values(name string) (values []string, found bool) {
	if claim, found := c[name]; found {
		return scalars(claim), true
	}
	for i, r := range name {
		if r != '.' {
			continue
		}
		inner, _ := c[name[:i]].(map[string]any)
		if inner == nil {
			continue
		}
		if values, found := Claims(inner).Values(name[i+1:]); found {
			return values, true
		}
	}
	return nil, false
}

func scalars(claim any) (values []string) {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	for _, item := range list {
		switch item.(type) {
		case string, json.Number, bool:
			values = append(values, fmt.Sprint(item))
		}
	}
	return values
}
