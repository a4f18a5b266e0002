package ledger

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
)

const (
	// saveDelay gathers changes, and leaves most of a second for the disk.
	saveDelay = 250 * time.Millisecond

	retryDelay  = time.Second
	forgetEvery = 5 * time.Second
)

// keep opens the file and writes changes to it, until ctx ends.
func (l *Ledger) keep(ctx context.Context) {
	defer l.settle()
	defer l.file.close()
	err := l.load()
	defer time.AfterFunc(retryDelay, l.settle).Stop() // the store's time to answer instead

	var forgot time.Time
	for ctx.Err() == nil {
		delay := retryDelay
		if err == nil {
			delay = saveDelay
			select {
			case <-l.wake:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		if err = l.load(); err == nil {
			err = l.save()
		}
		if now := time.Now(); now.Sub(forgot) > forgetEvery {
			forgot = now
			saved := l.file.saved.Load()
			l.mu.Lock()
			l.forget(now, saved)
			l.mu.Unlock()
		}
	}
}

// load opens the file and reads its recent days, unless it is open.
func (l *Ledger) load() error {
	f := &l.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if l.path == "" || f.db.Load() != nil {
		return nil
	}
	db, err := f.open(l.path)
	if err != nil {
		return l.report("ledger cannot be opened; its file is left as it is, and tried again each second", err)
	}
	today := DayOf(time.Now())
	for on := today - recentDays + 1; on <= today+1 && err == nil; on++ {
		err = readDay(db, on, func(key []byte, r row) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.merge(on, string(key), r)
		})
	}
	if err != nil {
		return l.report("ledger cannot be read", errors.Join(err, db.Close()))
	}
	f.saved.Store(0)
	f.db.Store(db)
	l.Known()
	return l.report("", nil)
}

// save writes what has changed, if the file is open.
func (l *Ledger) save() error {
	f := &l.file
	f.mu.Lock()
	defer f.mu.Unlock()
	db := f.db.Load()
	if db == nil {
		return nil
	}
	var rows []datedRow
	l.mu.Lock()
	serial := l.serial
	l.changedRows(f.saved.Load(), func(on Day, key string, r row) { rows = append(rows, datedRow{on, key, r}) })
	l.mu.Unlock()
	if len(rows) == 0 {
		return nil
	}

	err := write(db, rows, DayOf(time.Now())-keptDays+1)
	if err == nil {
		f.saved.Store(serial)
	} else if errors.Is(err, errDamaged) {
		f.db.Store(nil)
		go func() { _ = db.Close() }() // a panic may have left its lock held
	}
	return l.report("ledger cannot be written; counting in memory, and trying again each second", err)
}

// report logs the start and the end of a time of trouble. It needs the file's lock.
func (l *Ledger) report(trouble string, err error) error {
	switch logger := l.logger.Load(); {
	case err != nil && !l.file.failing:
		logger.Error(trouble, zap.String("path", l.path), zap.Error(err))
	case err == nil && l.file.failing:
		logger.Info("ledger is back", zap.String("path", l.path))
	}
	l.file.failing = err != nil
	return err
}
