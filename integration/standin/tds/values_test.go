package tds_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/golang-sql/civil"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/shopspring/decimal"

	"github.com/rootstream/rootstream/integration/standin/tds"
)

const guid = "6F9619FF-8B86-D011-B42D-00C04FC964FF"

func at(text string) time.Time {
	v, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return v
}

func plain(kind tds.Kind) tds.Type { return tds.Type{Kind: kind} }

func sized(kind tds.Kind, length int) tds.Type { return tds.Type{Kind: kind, Length: length} }

func scaled(kind tds.Kind, precision, scale uint8) tds.Type {
	return tds.Type{Kind: kind, Precision: precision, Scale: scale}
}

// show spells a value so that a time's offset counts.
func show(value any) string {
	switch v := value.(type) {
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case []byte:
		return string(v)
	default:
		return fmt.Sprint(v)
	}
}

// cell is a value and its column.
type cell struct {
	column tds.Column
	value  any
}

// serveCells returns a function that sends a cell to the driver and scans it.
func serveCells(t *testing.T) func(cell) (any, error) {
	cells := make(chan cell, 1)
	db := connect(t, script{batch: func(_ context.Context, _ string, w tds.Response) error {
		c := <-cells
		return sendValue(w, c.column, c.value)
	}})
	return func(c cell) (got any, err error) {
		cells <- c
		err = db.QueryRow("next cell").Scan(&got)
		return got, err
	}
}

func TestValuesReachTheDriver(t *testing.T) {
	long := strings.Repeat("€uro ", 10_000)
	nines := strings.Repeat("9", 38)
	scan := serveCells(t)
	for _, test := range []struct {
		of    tds.Type
		value any
		want  string
	}{
		{plain(tds.Bit), true, "true"},
		{plain(tds.Bit), int64(0), "false"},
		{plain(tds.TinyInt), int64(255), "255"},
		{plain(tds.SmallInt), int64(-32768), "-32768"},
		{plain(tds.Int), int64(-1), "-1"},
		{plain(tds.BigInt), int64(math.MinInt64), "-9223372036854775808"},
		{plain(tds.Real), 0.1, "0.10000000149011612"},
		{plain(tds.Float), 0.1, "0.1"},
		{scaled(tds.Decimal, 9, 2), "-1.005", "-1.01"},
		{scaled(tds.Decimal, 19, 4), "7", "7.0000"},
		{scaled(tds.Numeric, 28, 0), nines[:28], nines[:28]},
		{scaled(tds.Numeric, 38, 38), "-." + nines, "-0." + nines},
		{plain(tds.SmallMoney), "-214748.3648", "-214748.3648"},
		{plain(tds.Money), "922337203685477.5807", "922337203685477.5807"},
		{plain(tds.Money), "-1.5", "-1.5000"},
		{sized(tds.Char, 4), "é", "é   "},
		{sized(tds.VarChar, 6), "€œ日😀", "€œ???"},
		{sized(tds.VarChar, 1), "", ""},
		{tds.Type{Kind: tds.VarChar, Length: 2, Collation: tds.Latin1BIN2}, "Žß", "Žß"},
		{sized(tds.VarChar, tds.Max), long, long},
		{plain(tds.Text), long, long},
		{sized(tds.NChar, 3), "😀", "😀 "},
		{sized(tds.NVarChar, 4000), "日本語", "日本語"},
		{sized(tds.NVarChar, tds.Max), "", ""},
		{plain(tds.NText), "", ""},
		{plain(tds.XML), "<a>é</a>", "<a>é</a>"},
		{sized(tds.Binary, 3), []byte{1}, "\x01\x00\x00"},
		{sized(tds.VarBinary, 3), []byte{}, ""},
		{sized(tds.VarBinary, tds.Max), []byte(long), long},
		{plain(tds.Image), []byte{0xFF}, "\xFF"},
		{plain(tds.RowVersion), []byte("12345678"), "12345678"},
		{plain(tds.HierarchyID), []byte{0x58}, "\x58"},
		{plain(tds.Geography), []byte{0xE6, 0x10}, "\xE6\x10"},
		{plain(tds.UniqueIdentifier), guid, "\xFF\x19\x96\x6F\x86\x8B\x11\xD0\xB4\x2D\x00\xC0\x4F\xC9\x64\xFF"},
		{plain(tds.Date), at("0001-01-01T23:00:00-05:00"), "0001-01-01T00:00:00Z"},
		{scaled(tds.Time, 0, 3), at("1900-01-01T01:02:03.4565Z"), "0001-01-01T01:02:03.457Z"},
		{plain(tds.SmallDateTime), at("2024-02-29T23:59:30Z"), "2024-03-01T00:00:00Z"},
		{plain(tds.DateTime), at("1753-01-01T00:00:00.005Z"), "1753-01-01T00:00:00.007Z"},
		{plain(tds.DateTime), at("1998-01-01T23:59:59.999Z"), "1998-01-02T00:00:00Z"},
		{scaled(tds.DateTime2, 0, 7), at("9999-12-31T23:59:59.9999999Z"), "9999-12-31T23:59:59.9999999Z"},
		{scaled(tds.DateTime2, 0, 0), at("1969-12-31T23:59:59.5+02:00"), "1970-01-01T00:00:00Z"},
		{scaled(tds.DateTimeOffset, 0, 7), at("2024-12-31T23:00:00.1234567-03:30"), "2024-12-31T23:00:00.1234567-03:30"},
		{plain(tds.Variant), tds.Typed{Type: plain(tds.Int), Value: int64(7)}, "7"},
		{plain(tds.Variant), tds.Typed{Type: sized(tds.NVarChar, 9), Value: "日本"}, "日本"},
		{plain(tds.Variant), tds.Typed{Type: scaled(tds.Decimal, 5, 2), Value: "1.5"}, "1.50"},
	} {
		for _, c := range []cell{
			{tds.Column{Type: test.of}, test.value},
			{tds.Column{Type: test.of, Nullable: true}, test.value},
			{tds.Column{Type: test.of, Nullable: true}, nil},
		} {
			got, err := scan(c)
			if err != nil || (got == nil) != (c.value == nil) || got != nil && show(got) != test.want {
				t.Errorf("%+v: sent %.40q, got %.40q, %v", c.column, show(c.value), show(got), err)
			}
		}
	}
}

func TestValuesThatDoNotFitAreErrors(t *testing.T) {
	scan := serveCells(t)
	for _, test := range []struct {
		of    tds.Type
		value any
	}{
		{plain(tds.Int), nil},
		{plain(tds.Int), "1"},
		{plain(tds.Int), int64(1 << 31)},
		{plain(tds.Bit), int64(2)},
		{plain(tds.TinyInt), int64(-1)},
		{plain(tds.Real), 1e39},
		{plain(tds.Float), math.NaN()},
		{scaled(tds.Decimal, 3, 1), "99.95"},
		{scaled(tds.Decimal, 0, 0), "0"},
		{plain(tds.SmallMoney), "214748.3648"},
		{plain(tds.Money), "922337203685477.5808"},
		{sized(tds.NVarChar, 1), "😀"},
		{sized(tds.NVarChar, 4001), ""},
		{plain(tds.UniqueIdentifier), "none"},
		{plain(tds.DateTime), at("1752-12-31T00:00:00Z")},
		{plain(tds.SmallDateTime), at("2079-06-07T00:00:00Z")},
		{plain(tds.DateTimeOffset), at("0001-01-01T00:00:00+01:00")},
		{plain(tds.Variant), tds.Typed{Type: plain(tds.XML), Value: ""}},
	} {
		if got, err := scan(cell{tds.Column{Type: test.of}, test.value}); len(numbers(err)) != 1 {
			t.Errorf("%+v: got %v, %v; want the server's error", test, got, err)
		}
	}
}

func TestColumnsAreDescribed(t *testing.T) {
	db := connect(t, script{batch: func(_ context.Context, _ string, w tds.Response) error {
		return w.Columns([]tds.Column{
			{Name: "Id", Type: plain(tds.BigInt), Identity: true},
			{Name: "Größe", Type: sized(tds.NVarChar, 40), Nullable: true},
			{Name: "Total", Type: scaled(tds.Decimal, 10, 2), Computed: true},
		})
	}})
	rows, err := db.Query("no rows")
	must(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	must(t, err)
	var got []string
	for _, c := range columns {
		length, _ := c.Length()
		precision, scale, _ := c.DecimalSize()
		nullable, _ := c.Nullable()
		got = append(got, fmt.Sprint(c.Name(), " ", c.DatabaseTypeName(), " ", length, precision, scale, nullable))
	}
	must(t, rows.Err())
	same(t, []string{"Id BIGINT 0 0 0 false", "Größe NVARCHAR 40 0 0 true", "Total DECIMAL 0 10 2 false"}, got)
}

func TestParametersReachTheHandler(t *testing.T) {
	calls := make(chan tds.Call, 1)
	db := connect(t, script{call: func(_ context.Context, call tds.Call, _ tds.Response) error {
		calls <- call
		return nil
	}})
	var id mssql.UniqueIdentifier
	must(t, id.Scan(guid))
	long := strings.Repeat("😀 ", 10_000)
	moment := at("2024-02-29T23:02:03.0066667-03:30")
	for _, test := range []struct {
		arg  any
		kind tds.Kind
		want any
	}{
		{true, tds.Bit, true},
		{int64(math.MinInt64), tds.BigInt, int64(math.MinInt64)},
		{sql.NullInt64{}, tds.BigInt, nil},
		{-0.1, tds.Float, -0.1},
		{sql.Out{Dest: &mssql.Money[decimal.Decimal]{Decimal: decimal.New(-15, -1)}}, tds.Money, "-1.5000"},
		{nil, tds.Null, nil},
		{sql.NullString{}, tds.NVarChar, nil},
		{"", tds.NVarChar, ""},
		{"日本語", tds.NVarChar, "日本語"},
		{long, tds.NVarChar, long},
		{mssql.NChar("é"), tds.NChar, "é"},
		{mssql.VarChar("\x80\x81é"), tds.VarChar, "€\u0081Ã©"}, // the driver does not transcode
		{[]byte{0, 1}, tds.VarBinary, []byte{0, 1}},
		{[]byte{}, tds.VarBinary, []byte{}},
		{[]byte(nil), tds.VarBinary, nil},
		{mssql.NullUniqueIdentifier{UUID: id, Valid: true}, tds.UniqueIdentifier, guid},
		{moment, tds.DateTimeOffset, moment},
		{mssql.DateTime1(moment), tds.DateTime, at("2024-02-29T23:02:03.0066667Z")},
		{civil.DateTimeOf(moment), tds.DateTime2, at("2024-02-29T23:02:03.0066667Z")},
		{civil.DateOf(moment), tds.Date, at("2024-02-29T00:00:00Z")},
		{civil.TimeOf(moment), tds.Time, at("1900-01-01T23:02:03.0066667Z")},
	} {
		t.Run(fmt.Sprintf("%T", test.arg), func(t *testing.T) {
			_, err := db.Exec("SELECT @p1", test.arg)
			must(t, err)
			call := await(t, calls)
			p := call.Params[2]
			same(t, []any{"sp_executesql", "SELECT @p1", "@p1", test.kind, test.want, show(test.want)},
				[]any{call.Procedure, call.Params[0].Value, p.Name, p.Type.Kind, p.Value, show(p.Value)})
		})
	}
}

func TestBadParametersAreRefused(t *testing.T) {
	db := connect(t, script{call: func(context.Context, tds.Call, tds.Response) error { return nil }})
	_, err := db.Exec("any text", make([]any, 2098)...)
	must(t, err)
	_, err = db.Exec("any text", make([]any, 2099)...)
	same(t, []int32{8003}, numbers(err))
	_, err = db.Exec("any text", math.Inf(1))
	same(t, []int32{8023}, numbers(err))
	_, err = db.Exec("any text", mssql.TVP{TypeName: "ids", Value: []struct{ ID int }{{1}}})
	same(t, []int32{8009}, numbers(err))
}

func TestProcedureReturnsValues(t *testing.T) {
	db := connect(t, script{call: func(_ context.Context, call tds.Call, w tds.Response) error {
		if w.Output(0, int64(0)) == nil {
			return errors.New("set a parameter that is only input")
		}
		w.ReturnStatus(-4)
		return w.Output(1, fmt.Sprint(call.Procedure, " got ", call.Params[0].Value))
	}})
	var status mssql.ReturnStatus
	text, kept := "", int64(9)
	_, err := db.Exec("dbo.describe", sql.Named("n", 7),
		sql.Named("text", sql.Out{Dest: &text}), sql.Named("kept", sql.Out{Dest: &kept}), &status)
	must(t, err)
	same(t, []any{"dbo.describe got 7", int64(9), mssql.ReturnStatus(-4)}, []any{text, kept, status})
}
