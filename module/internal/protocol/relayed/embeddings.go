package relayed

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// telling is how much of a vector's text is enough to judge it by. Less could be
// zeros, or look like NaNs, by chance, since a vector may be packed bits.
const telling = 64

func wholeEmbeddings(d *decoder, r *protocol.Request, reply *rawjson.Members) string {
	data, input := reply.Get("data"), r.Body.Get("input")
	inputs := countInputs(input)
	if n := length(data); n != inputs || !data.IsArray() {
		return fmt.Sprintf("the reply has %d vectors for %d inputs", n, inputs)
	}
	onlyZeros, common := inputs > 0, 0
	if !eachOnce(data, inputs, func(m *rawjson.Members) bool {
		vector := cmp.Or(m.Get("embedding"), m.Get("embeddings")) // Jina's rows
		onlyZeros = onlyZeros && isZeros(vector)
		size := sizeOf(vector)
		common = cmp.Or(common, size)
		return isVector(vector) && (size == 0 || size == common)
	}) {
		return "the reply has a vector that is not all numbers, differs from the others in length, or is for no input of its own"
	}
	// A local server that runs its model wrongly answers so, as may any to a blank text.
	if first := cmp.Or(input.First(), input); onlyZeros && (!first.IsString() || !first.Text().IsBlank()) {
		d.Reject(failure.New(failure.EmptyOutput, "every vector is all zeros"))
	}
	return d.good()
}

// isVector accepts numbers, rows of them, or base64. Servers write a NaN as null.
func isVector(v rawjson.Value) bool {
	if v.IsString() {
		return isPacked(v.Str())
	}
	first := v.First()
	return (isNumber(first) || isNumber(first.First())) && !strings.Contains(string(v), "n") && !strings.Contains(string(v), `"`)
}

// sizeOf returns what is the same for all the vectors of a reply, or 0 for rows,
// whose number goes by the input.
func sizeOf(v rawjson.Value) int {
	switch {
	case v.IsString():
		return len(v.Str())
	case v.First().IsArray():
		return 0
	}
	return strings.Count(string(v), ",") + 1
}

// isPacked judges base64, which the SDKs ask for unless told otherwise. Its start
// is enough, as one NaN in a model spreads to the whole vector.
func isPacked(text string) bool {
	start, err := base64.StdEncoding.DecodeString(text[:min(len(text), telling)])
	if err != nil || len(text) <= telling {
		return err == nil && len(start) > 0
	}
	for float := range slices.Chunk(start, 4) {
		if len(float) == 4 && !math.IsNaN(float64(math.Float32frombits(binary.LittleEndian.Uint32(float)))) {
			return true
		}
	}
	return false
}

func isZeros(v rawjson.Value) bool {
	zeros := "[]-0., \t\r\n"
	if v.IsString() {
		zeros = `"A=`
	}
	return len(v) > telling && strings.TrimLeft(string(v), zeros) == ""
}
