package bound

// An Effort counts the small steps of binding a model, such as making a term or comparing two keys. Some of the work grows with
// the square of a statement's size, so the limits on its text do not bound it. Once the effort is spent, each step gives its most
// cautious answer at once, and the model is refused as too large.
type Effort struct {
	steps int
	// Unlimited is set under the strict rules, which do little of that work.
	Unlimited bool
}

const (
	// maxSteps takes about a second. An ordinary model needs a few thousand.
	maxSteps = 2_000_000
	// stepsPerTerm is high because of the memory that a term takes.
	stepsPerTerm = 4
)

// Spend counts steps, and reports whether they may be taken.
func (e *Effort) Spend(steps int) bool {
	e.steps += steps
	return !e.IsSpent()
}

func (e *Effort) IsSpent() bool { return e.steps > maxSteps && !e.Unlimited }
