package health

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

// withSavedPins runs a test with a table that is being copied to a file.
func withSavedPins(t *testing.T, test func(t *testing.T, pins Pins, path string, failures *int)) {
	synctest.Test(t, func(t *testing.T) {
		pins, path, failures := Pins{Table: NewPinTable()}, filepath.Join(t.TempDir(), "owners", "pins"), 0
		defer pins.Table.SaveTo(path, func(error) { failures++ }).Stop()
		test(t, pins, path, &failures)
	})
}

// checkFile fails unless the file soon gives the same table.
func checkFile(t *testing.T, pins Pins, path string) {
	t.Helper()
	time.Sleep(retryAfter + saveAfter)
	synctest.Wait()
	loaded := NewPinTable()
	must(t, loaded.Load(path))
	if got, want := maps.Collect(loaded.All), maps.Collect(pins.Table.All); !maps.Equal(got, want) {
		t.Fatalf("the file has %v, want %v", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPinFileFollowsItsTableAndStaysShort(t *testing.T) {
	withSavedPins(t, func(t *testing.T, pins Pins, path string, _ *int) {
		pins.Put(NewID("brief"), Pin{Alias: "a\nb"}, time.Minute)
		for round := range 50 {
			for n := range 100 {
				pins.Put(NewID(strconv.Itoa(n)), Pin{Owner: NewID("client"), Tokens: int64(round)}, time.Hour)
			}
			checkFile(t, pins, path)
		}
		text, err := os.ReadFile(path)
		must(t, err)
		if lines := bytes.Count(text, []byte("\n")); lines > 2*pins.Table.Len()+spareLines {
			t.Errorf("the file has %d lines for %d pins", lines, pins.Table.Len())
		}
	})
}

func TestPinFileRecoversFromTroubleWithTheDisk(t *testing.T) {
	withSavedPins(t, func(t *testing.T, pins Pins, path string, failures *int) {
		pins.Put(NewID("before"), Pin{}, time.Hour)
		checkFile(t, pins, path)

		// A file takes the place of the directory.
		dir := filepath.Dir(path)
		must(t, os.RemoveAll(dir))
		must(t, os.WriteFile(dir, nil, 0o600))
		pins.Put(NewID("during"), Pin{}, time.Hour)
		time.Sleep(time.Minute)
		synctest.Wait()
		if *failures != 1 {
			t.Errorf("%d failures were reported, want 1", *failures)
		}

		must(t, os.Remove(dir))
		checkFile(t, pins, path)
	})
}

// The text is version 1 of the format, which every later release must read.
func TestPinFileOfFormat1IsReadAroundItsDamage(t *testing.T) {
	const one, two = "01000000000000000000000000000000", "02000000000000000000000000000000"
	path := filepath.Join(t.TempDir(), "pins")
	must(t, os.WriteFile(path, []byte("\x00\x00\n"+
		`{"id":"`+one+`","seat":"`+one+`","key":"`+two+`","owner":"`+two+`","tokens":7,"set":2,"expires":9000000000000000000}`+"\n"+
		`{"id":"`+one+`","seat":"`+one+`","set":1,"expires":9000000000000000000}`+"\n"+
		`{"id":"`+two+`","seat":"`+one+`","set":1,"expires":2}`+"\n"+
		`{"id":"`+two+`","seat":"`), 0o600))

	table := NewPinTable()
	must(t, table.Load(path))
	want := map[ID]Pin{{1}: {Target: ID{1}, Key: ID{2}, Owner: ID{2}, Tokens: 7, Set: 2, Expires: 9e18}}
	if got := maps.Collect(table.All); !maps.Equal(got, want) || table.Len() != 1 {
		t.Errorf("got %v, want %v", got, want)
	}
}

// BenchmarkLoadFullPinFile reads the file of a full table, as a restart does.
func BenchmarkLoadFullPinFile(b *testing.B) {
	pins, path, id := Pins{Table: NewPinTable()}, filepath.Join(b.TempDir(), "pins"), NewID("any")
	for n := range MaxPins {
		pins.Put(NewID(strconv.Itoa(n)), Pin{Target: id, Origin: id, Key: id, Owner: id, Tokens: 100_000}, time.Hour)
	}
	pins.Table.SaveTo(path, func(err error) { b.Error(err) }).Stop()
	for b.Loop() {
		must(b, NewPinTable().Load(path))
	}
	info, err := os.Stat(path)
	must(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}
