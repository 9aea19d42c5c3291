package value

import "fmt"

// Error is a SQL Server error. The interpreter raises it by panicking and
// recovers it at the boundary of a statement, as TRY and CATCH would.
type Error struct {
	Number  int
	Class   int
	State   int
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("Msg %d: %s", e.Number, e.Message) }

// NotImplemented numbers the errors that SQL Server itself would not raise:
// the text may be valid T-SQL, but the stand-in cannot execute it.
const NotImplemented = 60000

var classes = map[int]int{
	102: 15, 105: 15, 113: 15, 137: 15, 156: 15, 195: 15, 1033: 15, 4145: 15,
	229: 14, 230: 14, 262: 14, 300: 14, 916: 14, 2601: 14, 2627: 14, 18456: 14,
	1205: 13, 3701: 11, 4060: 11,
}

// Errorf returns an error with the severity that SQL Server gives its number.
func Errorf(number int, format string, args ...any) *Error {
	class, ok := classes[number]
	if !ok {
		class = 16
	}
	return &Error{Number: number, Class: class, State: 1, Message: fmt.Sprintf(format, args...)}
}

// Unsupported returns the error for a feature that the stand-in lacks.
func Unsupported(format string, args ...any) *Error {
	return Errorf(NotImplemented, "The SQL Server stand-in does not implement %s.", fmt.Sprintf(format, args...))
}

// Try runs f and returns the SQL error that it raised, if any.
func Try(f func()) (err *Error) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if err, ok = r.(*Error); !ok {
				panic(r)
			}
		}
	}()
	f()
	return nil
}
