package tds

// Kind is a SQL Server data type without its length, precision or scale.
type Kind uint8

// The data types.
const (
	Null Kind = iota // a parameter sent without a type
	Bit
	TinyInt
	SmallInt
	Int
	BigInt
	Real
	Float
	Decimal
	Numeric
	SmallMoney
	Money
	Char
	VarChar
	Text
	NChar
	NVarChar
	NText
	XML
	Binary
	VarBinary
	Image
	RowVersion
	UniqueIdentifier
	Date
	Time
	SmallDateTime
	DateTime
	DateTime2
	DateTimeOffset
	Variant
	HierarchyID
	Geometry
	Geography
)

// Max is the length of varchar(max), nvarchar(max) and varbinary(max).
const Max = -1

// Type is a data type. NULL is nil, and other values are, in both directions:
//
//	bit                           bool (in a row, also int64)
//	integers                      int64
//	real, float                   float64
//	decimal, numeric, money       string, such as "-12.50"
//	character types, xml          string
//	binary types, CLR types       []byte
//	uniqueidentifier              string, such as "6F9619FF-8B86-D011-B42D-00C04FC964FF"
//	dates and times               time.Time; its zone matters to datetimeoffset alone
//	sql_variant                   Typed
//
// In a row, fixed-length values are padded, numbers and times are rounded to the
// type's scale, and a character that code page 1252 lacks becomes "?". A time
// parameter is dated 1900-01-01, and a datetime parameter's 1/300 s are given to
// 100 ns. Parameters of sql_variant, CLR and table types are refused.
type Type struct {
	Kind      Kind
	Length    int   // characters or bytes as declared, or Max
	Precision uint8 // of decimal and numeric
	Scale     uint8 // of those, and of time, datetime2 and datetimeoffset
	Collation Collation
}

// Typed is the value of a sql_variant.
type Typed struct {
	Type  Type
	Value any
}

// Collation is a collation of code page 1252.
type Collation uint8

// The collations. The zero value is the server's.
const (
	SQLLatin1CIAS Collation = iota // SQL_Latin1_General_CP1_CI_AS
	SQLLatin1CSAS                  // SQL_Latin1_General_CP1_CS_AS
	Latin1CIAS                     // Latin1_General_CI_AS
	Latin1CIAI                     // Latin1_General_CI_AI
	Latin1CSAS                     // Latin1_General_CS_AS
	Latin1BIN                      // Latin1_General_BIN
	Latin1BIN2                     // Latin1_General_BIN2
)

// Column describes one column of a result set.
type Column struct {
	Name     string
	Type     Type
	Nullable bool // a NULL in a column that is not nullable is an error
	Identity bool
	Computed bool
}
