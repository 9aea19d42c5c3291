package mongodb

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"pgregory.net/rapid"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// withField is a destination whose bodies have the one field v. It can only convert.
func withField(source query.Dialect, t model.Type) *destination {
	return &destination{schema: schemaOf(source, document.Node{Members: []document.Node{{Name: "v", Type: t}}})}
}

func TestEachValueGetsItsTypeOrStaysText(t *testing.T) {
	const forty = "1234567890123456789012345678901234567.891"
	for _, c := range []struct {
		family model.Family
		name   string
		// stored is in Extended JSON, as the driver prints it. readBack is given if it is not the value.
		value, stored, readBack string
	}{
		{family: model.Integer, value: `7`, stored: `{"$numberLong":"7"}`},
		{family: model.Integer, value: `-9223372036854775808`, stored: `{"$numberLong":"-9223372036854775808"}`},
		{family: model.Integer, value: `1.5`, stored: `{"$numberDouble":"1.5"}`},
		{family: model.Integer, value: `"seven"`, stored: `"seven"`},
		{family: model.Integer, value: `null`, stored: `null`},
		{family: model.Boolean, value: `false`, stored: `false`},
		{family: model.Decimal, value: `24.9`, stored: `{"$numberDecimal":"24.9"}`},
		{family: model.Decimal, value: `5`, stored: `{"$numberDecimal":"5"}`},
		{family: model.Decimal, value: `0`, stored: `{"$numberDecimal":"0"}`},
		{family: model.Decimal, value: `-0.00000001`, stored: `{"$numberDecimal":"-1E-8"}`},
		{family: model.Decimal, value: strings.Repeat("9", 34), stored: `{"$numberDecimal":"` + strings.Repeat("9", 34) + `"}`},
		{family: model.Decimal, value: strings.Repeat("9", 35), stored: `"` + strings.Repeat("9", 35) + `"`},
		{family: model.Decimal, value: "1" + strings.Repeat("0", 39), stored: `{"$numberDecimal":"1.` + strings.Repeat("0", 33) + `E+39"}`},
		{family: model.Decimal, value: forty, stored: `"` + forty + `"`},
		{family: model.Decimal, value: `1e-7000`, stored: `"1e-7000"`},
		{family: model.Decimal, value: `"NaN"`, stored: `{"$numberDecimal":"NaN"}`},
		{family: model.Decimal, value: `"-Infinity"`, stored: `{"$numberDecimal":"-Infinity"}`},
		{family: model.Float, value: `5`, stored: `{"$numberDouble":"5.0"}`},
		{family: model.Float, value: `-0`, stored: `{"$numberDouble":"-0.0"}`},
		{family: model.Float, value: `1.5e+300`, stored: `{"$numberDouble":"1.5E+300"}`},
		{family: model.Float, value: `9007199254740993`, stored: `{"$numberDecimal":"9007199254740993"}`},
		{family: model.Float, value: `"NaN"`, stored: `{"$numberDouble":"NaN"}`},
		{family: model.Float, value: `"Infinity"`, stored: `{"$numberDouble":"Infinity"}`},
		{family: model.Text, value: `"NaN"`, stored: `"NaN"`},
		{family: model.Text, value: `"a\u0000\"ë😀"`, stored: `"a\u0000\"ë😀"`},
		{family: model.Date, value: `"1970-01-02"`, stored: `{"$date":{"$numberLong":"86400000"}}`},
		{family: model.Date, value: `"0001-01-01"`, stored: `{"$date":{"$numberLong":"-62135596800000"}}`},
		{family: model.Date, value: `"infinity"`, stored: `"infinity"`},
		{family: model.DateTime, value: `"1969-12-31T23:59:59.75"`, stored: `{"$date":{"$numberLong":"-250"}}`},
		{family: model.DateTime, value: `"2024-02-29T13:05:00.123456"`, stored: `"2024-02-29T13:05:00.123456"`},
		{family: model.DateTimeOffset, value: `"1970-01-01T00:00:01Z"`, stored: `{"$date":{"$numberLong":"1000"}}`},
		{family: model.DateTimeOffset, value: `"2024-02-29T13:05:00+01:00"`, stored: `"2024-02-29T13:05:00+01:00"`},
		{family: model.Time, value: `"13:05:00"`, stored: `"13:05:00"`},
		{family: model.Binary, value: `"AP8="`, stored: `{"$binary":{"base64":"AP8=","subType":"00"}}`},
		{family: model.Binary, value: `""`, stored: `{"$binary":{"base64":"","subType":"00"}}`},
		{family: model.Binary, value: `"\u0074ext"`, stored: `"text"`},
		{family: model.UUID, value: `"00112233-4455-6677-8899-aabbccddeeff"`,
			stored: `{"$binary":{"base64":"ABEiM0RVZneImaq7zN3u/w==","subType":"04"}}`},
		{family: model.Dynamic, value: `1.5e+16`, stored: `{"$numberDouble":"1.5E+16"}`},
		{family: model.Array, name: "numeric(4,1)[]", value: `[[1.5,null],[]]`, stored: `[[{"$numberDecimal":"1.5"},null],[]]`},
		{family: model.Array, name: "date[]", value: `["1970-01-01"]`, stored: `[{"$date":{"$numberLong":"0"}}]`},
		{family: model.Array, name: "json[]", value: `[{"a":null},true]`, stored: `[{"a":null},true]`},
		{family: model.JSON, value: `{"a":1,"a":2}`, stored: `"{\"a\":1,\"a\":2}"`, readBack: `"{\"a\":1,\"a\":2}"`},
		{family: model.JSON, value: `{"z":1,"a":[0.5,1.10,"2024-02-29"]}`,
			stored: `{"z":{"$numberLong":"1"},"a":[{"$numberDouble":"0.5"},{"$numberDecimal":"1.10"},"2024-02-29"]}`},
		{family: model.JSON, value: `[` + forty + `]`, stored: `["` + forty + `"]`, readBack: `["` + forty + `"]`},
		{family: model.JSON, value: `"\u00e9"`, stored: `"é"`, readBack: `"é"`},
		{family: model.JSON, value: `{"x":1,"\u0000":1}`, stored: `"{\"x\":1,\"\\u0000\":1}"`, readBack: `"{\"x\":1,\"\\u0000\":1}"`},
		{family: model.JSON, value: `["\ud800"]`, stored: `"[\"\\ud800\"]"`, readBack: `"[\"\\ud800\"]"`},
	} {
		d := withField(query.Postgres, model.Type{Family: c.family, Name: c.name})
		body := []byte(`{"v":` + c.value + `}`)
		encoded, err := d.schema.encode("id", body)
		if got, want := bson.Raw(encoded).String(), `{"_id": "id","v": `+c.stored+`}`; err != nil || squeezed(got) != squeezed(want) {
			t.Errorf("%s %s is stored as %s, %v; want %s", c.family, c.value, got, err, want)
			continue
		}
		want := body
		if c.readBack != "" {
			want = []byte(`{"v":` + c.readBack + `}`)
		}
		if got := d.schema.decode(encoded); !bytes.Equal(got, want) || !d.Equal(got, body) {
			t.Errorf("%s %s is read back as %s, want %s and that it is equal", c.family, c.value, got, want)
		}
	}
}

func squeezed(text string) string { return strings.ReplaceAll(text, " ", "") }

func TestAGUIDOfSQLServerIsReadBackInCapitals(t *testing.T) {
	d := withField(query.TSQL, model.Type{Family: model.UUID})
	body := []byte(`{"v":"00112233-4455-6677-8899-AABBCCDDEEFF"}`)
	encoded, err := d.schema.encode("id", body)
	if err != nil || encoded.Lookup("v").Type != bsoncore.TypeBinary || !bytes.Equal(d.schema.decode(encoded), body) {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestAStoredValueOfAnotherTypeDiffers(t *testing.T) {
	for _, c := range []struct {
		family          model.Family
		stored          any
		value, readBack string
	}{
		{model.Integer, int32(7), `7`, `{"$numberInt":"7"}`},
		{model.Integer, 7.0, `7`, `{"$numberDouble":"7.0"}`},
		{model.Decimal, int64(7), `7`, `{"$numberLong":"7"}`},
		{model.Decimal, "7", `7`, `{"$string":"7"}`},
		{model.Date, "1970-01-01", `"1970-01-01"`, `{"$string":"1970-01-01"}`},
		{model.Date, bson.DateTime(1), `"1970-01-01"`, `{"$date":{"$numberLong":"1"}}`},
		{model.Text, bson.Binary{Data: []byte{0}}, `"AA=="`, `{"$binary":{"base64":"AA==","subType":"00"}}`},
		{model.Text, bson.MinKey{}, `""`, `{"$minKey":1}`},
	} {
		d := withField(query.Postgres, model.Type{Family: c.family})
		stored, err := bson.Marshal(bson.M{"v": c.stored})
		got := d.schema.decode(stored)
		if err != nil || string(got) != `{"v":`+c.readBack+`}` || d.Equal(got, []byte(`{"v":`+c.value+`}`)) {
			t.Errorf("%#v in a %s field is read back as %s, %v; want %s and that it differs", c.stored, c.family, got, err, c.readBack)
		}
	}
}

func TestABodyThatIsCutShortIsRefused(t *testing.T) {
	const body = `{"a": [1.5, "\"]", {"b": null}], "v": {"c": ["}\\"]}, "d": true}`
	d := withField(query.Postgres, model.Type{Family: model.JSON})
	for n := range len(body) {
		if encoded, err := d.schema.encode("id", []byte(body[:n])); err == nil {
			t.Errorf("%s gave %s", body[:n], encoded)
		}
	}
	encoded, err := d.schema.encode("id", []byte(body))
	if got := d.schema.decode(encoded); err != nil || string(got) != squeezed(body) {
		t.Errorf("the whole body gave %s, %v", got, err)
	}
}

func TestDecimalsAgreeWithTheDrivers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,37})(\.[0-9]{1,20})?(e-?[0-9]{1,3})?`).Draw(t, "number")
		high, low, exact := parseDecimal([]byte(number))
		want, err := bson.ParseDecimal128(number)
		got := bson.NewDecimal128(high, low)
		if exact != (err == nil) || exact && got != want {
			t.Fatalf("got %v, %v; the driver gives %v, %v", got, exact, want, err)
		}
		if text := appendDecimal(nil, got); exact {
			if h, l, _ := parseDecimal(text); h != high || l != low {
				t.Fatalf("%s does not read back as %v", text, got)
			}
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	var lines []string
	for n := range 5 {
		lines = append(lines, `{"order_id":5001,"line_no":`+strconv.Itoa(n)+`,"sku":"SKU-4711","qty":2,"unit_price":24.9}`)
	}
	body := []byte(`{"order_id":5001,"order_no":"SO-5001","customer_name":"Customer 7","lines":[` + strings.Join(lines, ",") + `]}`)
	s := &schema{members: map[string]*schema{"lines": {members: map[string]*schema{"unit_price": {family: model.Decimal}}}}}
	for b.Loop() {
		if _, err := s.encode("ORDER::5001", body); err != nil {
			b.Fatal(err)
		}
	}
}
