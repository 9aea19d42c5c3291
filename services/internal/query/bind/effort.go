package bind

// An effort counts the small steps of binding a model, such as making a term or comparing two keys. Some of the work grows with
// the square of a statement's size, so the limits on its text do not bound it. Once the effort is spent, each step gives its most
// cautious answer at once, and the model is refused as too large.
type effort struct {
	steps int
	// unlimited is set under the strict rules, which do little of that work.
	unlimited bool
}

const (
	// maxSteps takes about a second. An ordinary model needs a few thousand.
	maxSteps = 2_000_000
	// stepsPerTerm is high because of the memory that a term takes.
	stepsPerTerm = 4
)

// spend counts steps, and reports whether they may be taken.
func (e *effort) spend(steps int) bool {
	e.steps += steps
	return !e.isSpent()
}

func (e *effort) isSpent() bool { return e.steps > maxSteps && !e.unlimited }
