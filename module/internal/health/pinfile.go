package health

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// saveAfter is how long new pins gather before they are written together.
	saveAfter = 250 * time.Millisecond

	// retryAfter is the time between tries at a file that cannot be written.
	retryAfter = 5 * time.Second

	// maxStopWait is how long a disk that hangs may keep Caddy from exiting.
	maxStopWait = 30 * time.Second

	// spareLines keeps a small file from being written afresh again and again.
	spareLines = 1000
)

// A savedPin is one line of a pin file.
type savedPin struct {
	ID ID `json:"id"`
	Pin
}

// Load adds the pins in a file to the table, unless it has newer ones. A line that cannot
// be read is passed over, since a crash may have cut it short.
func (t *PinTable) Load(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // Nothing was written.

	lines := bufio.NewScanner(file)
	for lines.Scan() {
		var saved savedPin
		if json.Unmarshal(lines.Bytes(), &saved) != nil || saved.TTL() <= 0 {
			continue
		}
		if known, _ := t.peek(saved.ID); saved.Set >= known.Set {
			t.add(saved.ID, saved.Pin)
		}
	}
	return lines.Err()
}

// A PinFile keeps a copy of a table on disk, for Load to read after a restart. It adds a
// line of JSON for each pin that is set. Once most lines are stale, it writes the file afresh.
type PinFile struct {
	table  *PinTable
	path   string
	report func(error)

	// unsaved has the pins that were set since the last write, up to MaxPins of them.
	mu      sync.Mutex
	unsaved []savedPin

	wake, stop, stopped chan struct{}

	// Only the goroutine that writes uses these. isCurrent is whether the file is
	// known to lack only the unsaved pins, and lines is its length.
	isCurrent bool
	lines     int
}

// SaveTo starts keeping a copy of the table at a path. The file is not made until a pin is set.
// If writing fails, it calls report once, and keeps trying.
func (t *PinTable) SaveTo(path string, report func(error)) *PinFile {
	f := &PinFile{
		table:   t,
		path:    path,
		report:  report,
		wake:    make(chan struct{}, 1),
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
	}
	t.file.Store(f)
	if t.Len() > 0 { // The file may lack some of them.
		f.wakeWriter()
	}
	go f.run()
	return f
}

// Stop writes what is unsaved, and ends the copying.
func (f *PinFile) Stop() {
	f.table.file.Store(nil)
	close(f.stop)
	select {
	case <-f.stopped:
	case <-time.After(maxStopWait):
	}
}

// note has a pin written soon.
func (f *PinFile) note(id ID, pin Pin) {
	f.mu.Lock()
	if len(f.unsaved) < MaxPins {
		f.unsaved = append(f.unsaved, savedPin{ID: id, Pin: pin})
	}
	f.mu.Unlock()
	f.wakeWriter()
}

func (f *PinFile) wakeWriter() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// run writes until it is stopped.
func (f *PinFile) run() {
	defer close(f.stopped)
	var due <-chan time.Time
	failing := false
	for stopping := false; !stopping; {
		select {
		case <-f.wake:
			if due == nil {
				due = time.After(saveAfter)
			}
			continue
		case <-due:
			due = nil
		case <-f.stop:
			stopping = true
		}

		err := f.save()
		if err != nil && !failing {
			f.report(err)
		}
		failing = err != nil
		if failing {
			due = time.After(retryAfter)
		}
	}
}

// save brings the file up to date.
func (f *PinFile) save() error {
	f.mu.Lock()
	unsaved := f.unsaved
	f.unsaved = nil
	f.mu.Unlock()
	if f.table.Len() == 0 {
		return nil
	}

	f.lines += len(unsaved)
	isMostlyStale := f.lines > 2*f.table.Len()+spareLines
	if f.isCurrent && len(unsaved) < MaxPins && !isMostlyStale && f.append(unsaved) == nil {
		return nil
	}
	err := f.rewrite()
	f.isCurrent = err == nil
	return err
}

// append adds lines to the file. It fails if someone has removed that.
func (f *PinFile) append(pins []savedPin) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(writePins(file, pins), file.Close())
}

// rewrite replaces the file with one that has a line for each pin of the table.
func (f *PinFile) rewrite() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	var pins []savedPin
	for id, pin := range f.table.All {
		pins = append(pins, savedPin{ID: id, Pin: pin})
	}
	f.lines = len(pins)
	if err := errors.Join(writePins(file, pins), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.path)
}

func writePins(file *os.File, pins []savedPin) error {
	buffered := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffered)
	for _, pin := range pins {
		if err := encoder.Encode(pin); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
