package tds

import (
	"math"
	"math/big"
	"slices"

	"github.com/shopspring/decimal"
)

const moneyScale = 4

// powersOfTen holds the bound on the digits of each decimal precision.
var powersOfTen = func() (powers [maxPrecision + 1]*big.Int) {
	for i := range powers {
		powers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

func appendInteger(b []byte, t Type, n int64) ([]byte, error) {
	start := len(b)
	b = appendUnsigned(b, uint64(n), t.size())
	if decodeInteger(b[start:]) != n || t.Kind == Bit && n > 1 {
		return nil, errRange
	}
	return b, nil
}

// decodeInteger decodes by length: a tinyint is unsigned and the others are not.
func decodeInteger(b []byte) int64 {
	if len(b) == 1 {
		return int64(b[0])
	}
	unused := 64 - 8*len(b)
	return int64(unsigned(b)) << unused >> unused
}

// finite refuses NaN and the infinities, which SQL Server does not have.
func finite(f float64) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return errRange
	}
	return nil
}

// scaled parses a number into units of 10^-scale, rounding half away from zero.
func scaled(text string, scale uint8) (*big.Int, error) {
	d, err := decimal.NewFromString(text)
	if err != nil {
		return nil, err
	}
	return d.Round(int32(scale)).Coefficient(), nil
}

func magnitudeSize(precision uint8) int {
	switch {
	case precision <= 9:
		return 4
	case precision <= 19:
		return 8
	case precision <= 28:
		return 12
	default:
		return 16
	}
}

func appendDecimal(b []byte, t Type, text string) ([]byte, error) {
	n, err := scaled(text, t.Scale)
	if err != nil {
		return nil, err
	}
	if n.CmpAbs(powersOfTen[t.Precision]) >= 0 {
		return nil, errRange
	}
	var positive byte
	if n.Sign() >= 0 {
		positive = 1
	}
	var room [16]byte
	magnitude := n.FillBytes(room[:magnitudeSize(t.Precision)])
	slices.Reverse(magnitude)
	return append(append(b, positive), magnitude...), nil
}

func decodeDecimal(t Type, b []byte) (string, error) {
	magnitude := slices.Clone(b[1:])
	slices.Reverse(magnitude)
	n := new(big.Int).SetBytes(magnitude)
	if n.Cmp(powersOfTen[t.Precision]) >= 0 {
		return "", errRange
	}
	if b[0] == 0 {
		n.Neg(n)
	}
	return decimal.NewFromBigInt(n, -int32(t.Scale)).StringFixed(int32(t.Scale)), nil
}

func appendMoney(b []byte, t Type, text string) ([]byte, error) {
	n, err := scaled(text, moneyScale)
	switch {
	case err != nil:
		return nil, err
	case !n.IsInt64():
		return nil, errRange
	case t.Kind == SmallMoney:
		return appendInteger(b, t, n.Int64())
	default: // the high half comes first
		return le.AppendUint32(le.AppendUint32(b, uint32(n.Int64()>>32)), uint32(n.Int64())), nil
	}
}

func decodeMoney(b []byte) string {
	n := decodeInteger(b[:4])
	if len(b) == 8 {
		n = n<<32 | int64(le.Uint32(b[4:]))
	}
	return decimal.New(n, -moneyScale).StringFixed(moneyScale)
}
