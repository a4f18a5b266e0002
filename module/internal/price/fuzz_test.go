package price

import (
	"encoding/json"
	"math/big"
	"testing"
)

// FuzzMoney checks that an amount is written exactly, and read back.
func FuzzMoney(f *testing.F) {
	f.Add(uint64(0), 0.1)
	f.Add(uint64(1<<64-1), 1e300)
	f.Fuzz(func(t *testing.T, n uint64, dollars float64) {
		m := Money(n >> 1).Plus(Dollars(dollars))
		written, _ := new(big.Rat).SetString(m.String())
		var read Money
		if err := json.Unmarshal([]byte(m.String()), &read); err != nil || read != m || m < Money(n>>1) || written.Cmp(big.NewRat(int64(m), dollar)) != 0 {
			t.Fatalf("%d is written %s, and read as %d: %v", m, m, read, err)
		}
	})
}
