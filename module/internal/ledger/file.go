package ledger

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// The file has a bucket for each day, named by its date, and one with the
// version of its format. docs/spend.md describes it.
const (
	metaBucket = "meta" // sorts after every date
	formatKey  = "format"
	format     = "1"
)

// lockWait is short because the next try is a second away.
const lockWait = 100 * time.Millisecond

var (
	errDamaged = errors.New("the file is damaged")
	errLocked  = errors.New("another process has the file open")
)

// file is the state of a ledger's file.
type file struct {
	db    atomic.Pointer[bbolt.DB] // nil unless it is open and has been read
	saved atomic.Uint64            // the serial up to which it has all changes

	mu      sync.Mutex // held to open, write or close it
	failing bool
	damaged os.FileInfo // as it was when it was found so
}

func (f *file) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if db := f.db.Swap(nil); db != nil {
		if !f.failing {
			// bbolt falls back to the commit before the last if that one's header
			// is damaged, so let both have everything.
			_ = write(db, nil, 0)
		}
		_ = db.Close() // each write has been synced
	}
}

// guard turns into an error the panic or fault by which bbolt meets a bad page.
func guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return work()
}

// open opens the file for writing only once all of it has been found sound.
func (f *file) open(path string) (db *bbolt.DB, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if old := f.damaged; err == nil && os.SameFile(info, old) && info.Size() == old.Size() && info.ModTime().Equal(old.ModTime()) {
		return nil, errDamaged // each panic in bbolt.Open would leak a mapping
	}
	isNew := errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0
	err = guard(func() error {
		if !isNew {
			if err := verify(path); err != nil {
				return err
			}
		}
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
		return err
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errLocked
	case errors.Is(err, errDamaged):
		f.damaged = info
	case err != nil && isNew: // a full disk leaves part of a header, which would pass for damage
		_ = os.Truncate(path, 0)
	}
	return db, err
}

// readDay yields a day's rows. A key is only valid during the call.
func readDay(db *bbolt.DB, on Day, yield func(key []byte, r row)) error {
	return guard(func() error {
		return db.View(func(tx *bbolt.Tx) error {
			name := []byte(on.String())
			if bucket := tx.Bucket(name); bucket != nil {
				return readBucket(name, bucket, yield)
			}
			return nil
		})
	})
}

func readBucket(name []byte, bucket *bbolt.Bucket, yield func(key []byte, r row)) error {
	return bucket.ForEach(func(key, value []byte) error {
		r, err := decodeRow(name, key, value)
		if err == nil {
			yield(key, r)
		}
		return err
	})
}

type datedRow struct {
	on  Day
	key string
	row row
}

// write stores the rows that are newer than the file's, and drops the days before oldest.
func write(db *bbolt.DB, rows []datedRow, oldest Day) error {
	// bbolt is slow to take many keys out of order.
	slices.SortFunc(rows, func(a, b datedRow) int { return cmp.Or(cmp.Compare(a.on, b.on), cmp.Compare(a.key, b.key)) })
	return guard(func() error {
		tx, err := db.Begin(true) // Update would read the file again as it panics
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // unless it is committed
		if err := putFormat(tx); err != nil {
			return err
		}
		for _, r := range rows {
			if err := putRow(tx, []byte(r.on.String()), []byte(r.key), r.row); err != nil {
				return err
			}
		}
		for name, _ := tx.Cursor().First(); string(name) < oldest.String(); name, _ = tx.Cursor().First() {
			if err := tx.DeleteBucket(name); err != nil {
				return err
			}
		}
		return tx.Commit()
	})
}

func putFormat(tx *bbolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists([]byte(metaBucket))
	if err != nil {
		return err
	}
	return meta.Put([]byte(formatKey), []byte(format))
}

func putRow(tx *bbolt.Tx, date, key []byte, r row) error {
	bucket, err := tx.CreateBucketIfNotExists(date)
	if err != nil {
		return err
	}
	if value := bucket.Get(key); value == nil {
		_, _ = bucket.NextSequence() // which counts its rows, and fails only if Put will
	} else if old, err := decodeRow(date, key, value); err != nil || old.serial >= r.serial {
		return err
	}
	var value []byte
	for _, n := range r.numbers() {
		value = binary.AppendUvarint(value, n)
	}
	return bucket.Put(key, binary.BigEndian.AppendUint32(value, checksum(date, key, value)))
}

func decodeRow(date, key, value []byte) (row, error) {
	end := len(value) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(value[end:]) != checksum(date, key, value[:end]) {
		return row{}, fmt.Errorf("%w: a row has the wrong checksum", errDamaged)
	}
	var numbers [5]uint64
	for i := range numbers {
		n, size := binary.Uvarint(value)
		numbers[i], value = n, value[max(size, 0):]
	}
	return rowOf(numbers), nil
}

// checksum is needed because bbolt has none for data.
func checksum(date, key, value []byte) uint32 {
	return crc32.Update(crc32.Update(crc32.Checksum(date, castagnoli), castagnoli, key), castagnoli, value)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// numbers are a row as both the file and the store have it.
func (r row) numbers() [5]uint64 {
	t := r.totals
	return [5]uint64{r.serial, uint64(t.Requests), uint64(t.Input), uint64(t.Output), uint64(t.Cost)}
}

func rowOf(n [5]uint64) row {
	return row{serial: n[0], totals: Totals{int64(n[1]), int64(n[2]), int64(n[3]), price.Money(n[4])}}
}
