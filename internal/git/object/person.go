package object

import (
	"fmt"
	"time"
)

// Person is who wrote or committed something, and when.
type Person struct {
	Name, Email string
	Time        time.Time
}

// String returns p as a commit's header has it.
func (p Person) String() string {
	return fmt.Sprintf("%s <%s> %d %s", p.Name, p.Email, p.Time.Unix(), p.Time.Format("-0700"))
}
