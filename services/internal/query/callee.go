package query

// A Callee is a user's function that a statement may call although its text does not tell: one behind an operator or a cast, or one
// that overloads the name of a built-in function.
type Callee struct {
	Function Name
	// Through says what calls it, such as "the operator +(integer,text)".
	Through string
	// ReadsNoTable is set if it is known to compute its value from its arguments alone.
	ReadsNoTable bool
	// AcceptsNull is set for an operator that may give a value although an operand is NULL. Lineage takes it that none does.
	AcceptsNull bool
}
