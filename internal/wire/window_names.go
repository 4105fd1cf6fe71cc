package wire

import (
	"strconv"
	"strings"
)

const formerWindowsPrefix = "former-windows-"

// FormerWindowsName returns the name of a state that holds windows of a setting which the job no longer has. An
// operator's are numbered from 1, oldest first.
func FormerWindowsName(number int) string { return formerWindowsPrefix + strconv.Itoa(number) }

// FormerWindowsNumber undoes FormerWindowsName. It returns 0 for any other state.
func (s *State) FormerWindowsNumber() int {
	digits, found := strings.CutPrefix(s.GetName(), formerWindowsPrefix)
	number, err := strconv.ParseUint(digits, 10, 30)
	if !found || err != nil || s.Kind != State_WINDOWS {
		return 0
	}
	return int(number)
}
