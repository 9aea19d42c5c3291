package model

// A SourceKind describes a source connector. Code outside the connectors tests these capabilities, and never the source's type.
type SourceKind struct {
	Type SourceType `json:"type"`
	Appearance
	// Dialect names the SQL that the source speaks: a query.Dialect.
	Dialect string `json:"dialect"`
	// URL describes the url, which is the only setting that differs between sources. The limits are the same for all sources.
	URL Setting `json:"url"`
	// Address says what a url points at. Compare with Source.SameAddress.
	Address AddressFunc `json:"-"`

	// OmitsOldSpelling is set if the log gives only one spelling of a key that was changed to an equal one, such as abc to ABC.
	OmitsOldSpelling bool `json:"omitsOldSpelling"`
	// HasCaptureInstances is set if a table's changes are recorded by capture instances, which all its readers share.
	HasCaptureInstances bool `json:"-"`
	// Retains names what the source keeps for an entity until it is released, for use in messages. It is empty if the source keeps nothing.
	Retains string `json:"-"`
}

// A TargetKind describes a target connector. Code outside the connectors tests these capabilities, and never the target's type.
type TargetKind struct {
	Type TargetType `json:"type"`
	Appearance
	Holds Contents `json:"holds" doc:"documents, rows or changes."`
	// Connection lists the settings of a pipeline's target. Destination lists the settings that each entity has for that target.
	Connection  Settings `json:"connection"`
	Destination Settings `json:"destination"`
	// Address says what a url points at. Compare with Target.SameAddress. It is nil if the connection has no url.
	Address AddressFunc `json:"-"`

	// RendersGS1 is set if an id may be rendered as GS1 element strings.
	RendersGS1 bool `json:"rendersGS1"`
	// HasUniqueIndexes is set for a target of documents in which a user can make a field unique. Ask with MayClash.
	HasUniqueIndexes bool `json:"-"`
	// TypesNumbers is set for a target of documents that stores the same JSON number differently for an integer, a decimal and a float.
	TypesNumbers bool `json:"-"`
	// ReplacesPlaces is set if a destination takes its form from the entity, and is replaced when that changes. No two entities share one.
	ReplacesPlaces bool `json:"-"`

	// The remaining fields apply to a target that holds rows.

	// Dialect names the SQL that it speaks: a query.Dialect.
	Dialect string `json:"dialect,omitempty"`
	// DefaultSchema is the schema of a table whose name does not include one.
	DefaultSchema string `json:"defaultSchema,omitempty"`
	// IgnoresCase is set if table names are case-insensitive.
	IgnoresCase bool `json:"-"`
	// KeepsExactValues is set if its columns keep what a document's JSON loses, such as a numeric's scale and an array's bounds.
	KeepsExactValues bool `json:"-"`
	// RefillsTables is set if each snapshot of a Query entity empties its table first, in place of a sweep afterwards.
	RefillsTables bool `json:"refillsTables"`
}

// An Appearance is how a connector is shown to people.
type Appearance struct {
	Title string `json:"title"`
	// Mark and Hue are the two letters and the colour of its badge in the console.
	Mark string `json:"mark"`
	Hue  string `json:"hue" doc:"blue, green, red or violet."`
}

// Contents says in what form a target stores roots.
type Contents string

const (
	// Documents are nested bodies, under ids that a key mapping renders.
	Documents Contents = "documents"
	// Rows are in the tables of a SQL database, under their root keys.
	Rows Contents = "rows"
	// Changes are records that are appended for others to consume.
	Changes Contents = "changes"
)

// HoldsDocuments reports whether the target stores bodies under ids that a key mapping renders.
func (k *TargetKind) HoldsDocuments() bool { return k.Holds == Documents }

// HoldsRows reports whether the target is a SQL database.
func (k *TargetKind) HoldsRows() bool { return k.Holds == Rows }

// AppendOnly reports whether the target is a feed of changes. Nothing in it can be read back, compared or swept.
func (k *TargetKind) AppendOnly() bool { return k.Holds == Changes }

// MayClash reports whether a root may have to wait for another to give up a unique value.
func (k *TargetKind) MayClash() bool { return k.HoldsRows() || k.HasUniqueIndexes }

// HoldsNested reports whether the target can store child levels.
func (k *TargetKind) HoldsNested() bool {
	return k.HoldsDocuments() || k.Destination.Has(DocumentColumnSetting.Name)
}
