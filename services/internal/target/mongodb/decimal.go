package mongodb

import (
	"bytes"
	"math/bits"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// The limits of a Decimal128, and the place of its exponent in the higher 64 bits.
const (
	decimalDigits            = 34
	minExponent, maxExponent = bson.MinDecimal128Exp, bson.MaxDecimal128Exp
	exponentShift            = 49
)

// parseDecimal converts a JSON number to a Decimal128, if that can hold it exactly.
// It does the work of bson.ParseDecimal128, which takes longer for one number than the rest of a usual document does.
func parseDecimal(number []byte) (high, low uint64, exact bool) {
	number, negative := bytes.CutPrefix(number, []byte("-"))
	exponent := 0
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		written, err := strconv.ParseInt(string(number[at+1:]), 10, 32)
		if err != nil {
			return 0, 0, false
		}
		number, exponent = number[:at], int(written)
	}
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	exponent -= len(fraction)
	var room [2 * decimalDigits]byte
	digits := bytes.TrimLeft(append(append(room[:0], whole...), fraction...), "0")
	for len(digits) > decimalDigits && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
		exponent++
	}
	if len(digits) > decimalDigits || exponent < minExponent || exponent > maxExponent {
		return 0, 0, false
	}
	for _, digit := range digits {
		overflow, tenfold := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(tenfold, uint64(digit-'0'), 0)
		high = high*10 + overflow + carry
	}
	high |= uint64(exponent-minExponent) << exponentShift
	if negative {
		high |= 1 << 63
	}
	return high, low, true
}

// appendDecimal appends the JSON of a Decimal128. It has an exponent only where parseDecimal would read plain digits differently.
func appendDecimal(dst []byte, decimal bson.Decimal128) []byte {
	coefficient, exponent, err := decimal.BigInt()
	if err != nil {
		return strconv.AppendQuote(dst, decimal.String()) // NaN or an infinity
	}
	if high, _ := decimal.GetBytes(); high>>63 == 1 {
		dst = append(dst, '-')
	}
	digits := coefficient.Abs(coefficient).String()
	switch {
	case exponent < 0:
		digits = strings.Repeat("0", max(1-exponent-len(digits), 0)) + digits
		point := len(digits) + exponent
		digits = digits[:point] + "." + digits[point:]
	case len(digits) == decimalDigits:
		digits += strings.Repeat("0", exponent)
	case exponent > 0:
		digits += "e" + strconv.Itoa(exponent)
	}
	return append(dst, digits...)
}
