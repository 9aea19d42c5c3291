package tds

// framing is how a value's length and NULL are marked (MS-TDS 2.2.5.2).
type framing uint8

const (
	byteLength  framing = iota // NULL has length 0
	shortLength                // NULL has length 0xFFFF
	longLength                 // NULL has length 0
	pointed                    // after a text pointer, which NULL lacks
	chunked                    // partially length-prefixed (PLP)
)

const (
	shortNull      = 0xFFFF
	shortMax       = 0xFFFF // as the length of a type
	longNull       = 0xFFFFFFFF
	chunkedNull    = 1<<64 - 1
	chunkedUnknown = 1<<64 - 2
	maxShortBytes  = 8000
	maxPrecision   = 38
	maxTimeScale   = 7
)

// layout is how a kind of type travels (MS-TDS 2.2.5.4).
type layout struct {
	name    string
	id      byte
	fixedID byte // of the form without a length, for NOT NULL; 0 if it has none
	size    int  // of every value, or the greatest; 0 if the Type decides
	framing framing
	width   int // of a character; 0 if it holds none
}

const typeNull = 0x1F

var layouts = [...]layout{
	Null:             {name: "null", id: 0x26, size: 4},
	Bit:              {name: "bit", id: 0x68, fixedID: 0x32, size: 1},
	TinyInt:          {name: "tinyint", id: 0x26, fixedID: 0x30, size: 1},
	SmallInt:         {name: "smallint", id: 0x26, fixedID: 0x34, size: 2},
	Int:              {name: "int", id: 0x26, fixedID: 0x38, size: 4},
	BigInt:           {name: "bigint", id: 0x26, fixedID: 0x7F, size: 8},
	Real:             {name: "real", id: 0x6D, fixedID: 0x3B, size: 4},
	Float:            {name: "float", id: 0x6D, fixedID: 0x3E, size: 8},
	Decimal:          {name: "decimal", id: 0x6A},
	Numeric:          {name: "numeric", id: 0x6C},
	SmallMoney:       {name: "smallmoney", id: 0x6E, fixedID: 0x7A, size: 4},
	Money:            {name: "money", id: 0x6E, fixedID: 0x3C, size: 8},
	Char:             {name: "char", id: 0xAF, framing: shortLength, width: 1},
	VarChar:          {name: "varchar", id: 0xA7, framing: shortLength, width: 1},
	Text:             {name: "text", id: 0x23, size: 1<<31 - 1, framing: pointed, width: 1},
	NChar:            {name: "nchar", id: 0xEF, framing: shortLength, width: 2},
	NVarChar:         {name: "nvarchar", id: 0xE7, framing: shortLength, width: 2},
	NText:            {name: "ntext", id: 0x63, size: 1<<31 - 2, framing: pointed, width: 2},
	XML:              {name: "xml", id: 0xF1, framing: chunked, width: 2},
	Binary:           {name: "binary", id: 0xAD, framing: shortLength},
	VarBinary:        {name: "varbinary", id: 0xA5, framing: shortLength},
	Image:            {name: "image", id: 0x22, size: 1<<31 - 1, framing: pointed},
	RowVersion:       {name: "timestamp", id: 0xAD, size: 8, framing: shortLength},
	UniqueIdentifier: {name: "uniqueidentifier", id: 0x24, size: 16},
	Date:             {name: "date", id: 0x28, size: 3},
	Time:             {name: "time", id: 0x29},
	SmallDateTime:    {name: "smalldatetime", id: 0x6F, fixedID: 0x3A, size: 4},
	DateTime:         {name: "datetime", id: 0x6F, fixedID: 0x3D, size: 8},
	DateTime2:        {name: "datetime2", id: 0x2A},
	DateTimeOffset:   {name: "datetimeoffset", id: 0x2B},
	Variant:          {name: "sql_variant", id: 0x62, size: 8009, framing: longLength},
	HierarchyID:      {name: "hierarchyid", id: 0xF0, size: 892, framing: chunked},
	Geometry:         {name: "geometry", id: 0xF0, size: shortMax, framing: chunked},
	Geography:        {name: "geography", id: 0xF0, size: shortMax, framing: chunked},
}

// assemblies names the class behind each built-in CLR type.
var assemblies = map[Kind]string{
	HierarchyID: "Microsoft.SqlServer.Types.SqlHierarchyId, Microsoft.SqlServer.Types",
	Geometry:    "Microsoft.SqlServer.Types.SqlGeometry, Microsoft.SqlServer.Types",
	Geography:   "Microsoft.SqlServer.Types.SqlGeography, Microsoft.SqlServer.Types",
}

func (t Type) valid() bool {
	if int(t.Kind) >= len(layouts) || int(t.Collation) >= len(collations) {
		return false
	}
	switch t.Kind {
	case Decimal, Numeric:
		return t.Precision >= 1 && t.Precision <= maxPrecision && t.Scale <= t.Precision
	case Time, DateTime2, DateTimeOffset:
		return t.Scale <= maxTimeScale
	case VarChar, NVarChar, VarBinary:
		return t.Length == Max || t.Length >= 1 && t.size() <= maxShortBytes
	case Char, NChar, Binary:
		return t.Length >= 1 && t.size() <= maxShortBytes
	default:
		return true
	}
}

func (t Type) framing() framing {
	if t.Length == Max && (t.Kind == VarChar || t.Kind == NVarChar || t.Kind == VarBinary) {
		return chunked
	}
	return layouts[t.Kind].framing
}

// size is the greatest length of a value in bytes, as type information states it.
func (t Type) size() int {
	switch t.Kind {
	case Decimal, Numeric:
		return 1 + magnitudeSize(t.Precision)
	case Time:
		return clockSize(t.Scale)
	case DateTime2:
		return clockSize(t.Scale) + 3
	case DateTimeOffset:
		return clockSize(t.Scale) + 5
	case Char, VarChar, NChar, NVarChar, Binary, VarBinary:
		if t.Length == Max {
			return shortMax
		}
		return t.Length * max(layouts[t.Kind].width, 1)
	default:
		return layouts[t.Kind].size
	}
}

// fixed reports whether the column's values travel without a length.
func (c *Column) fixed() bool { return !c.Nullable && layouts[c.Type.Kind].fixedID != 0 }

// Column flags (MS-TDS 2.2.7.4).
const (
	flagNullable         = 0x01
	flagUpdatableUnknown = 0x08
	flagIdentity         = 0x10
	flagComputed         = 0x20
	userTypeRowVersion   = 0x50
)

// appendColumnType appends a column's user type, flags and TYPE_INFO.
func appendColumnType(b []byte, c Column) []byte {
	var userType uint32
	if c.Type.Kind == RowVersion {
		userType = userTypeRowVersion
	}
	var flags uint16
	switch {
	case c.Identity:
		flags = flagIdentity
	case c.Computed:
		flags = flagComputed
	default:
		flags = flagUpdatableUnknown
	}
	if c.Nullable {
		flags |= flagNullable
	}
	b = le.AppendUint16(le.AppendUint32(b, userType), flags)
	if c.fixed() {
		return append(b, layouts[c.Type.Kind].fixedID)
	}
	return appendTypeInfo(b, c.Type)
}

func appendTypeInfo(b []byte, t Type) []byte {
	l := layouts[t.Kind]
	b = append(b, l.id)
	switch t.Kind {
	case Date:
		return b
	case Time, DateTime2, DateTimeOffset:
		return append(b, t.Scale)
	case Decimal, Numeric:
		return append(b, byte(t.size()), t.Precision, t.Scale)
	case XML:
		return append(b, 0) // no schema
	case HierarchyID, Geometry, Geography:
		b = appendName(le.AppendUint16(b, uint16(l.size)), "master")
		return appendCounted(appendName(appendName(b, "sys"), l.name), assemblies[t.Kind], 2, shortMax)
	}
	b = appendUnsigned(b, uint64(t.size()), l.framing.lengthSize())
	if l.width != 0 {
		b = append(b, collations[t.Collation][:]...)
	}
	return b
}

// lengthSize is the size of the field that holds a value's, or a chunk's, length.
func (f framing) lengthSize() int {
	switch f {
	case byteLength:
		return 1
	case shortLength:
		return 2
	default:
		return 4
	}
}
