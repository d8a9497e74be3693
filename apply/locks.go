package apply

import (
	"context"
	"sync"
	"time"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// lockPatience is how long after an object was locked other works still wait for it. Past that they go on
// without it, so that one hanging write can't use up the workers.
const lockPatience = time.Second

// objectLocks make settling an object and writing it one step, among all works.
type objectLocks struct {
	mu    sync.Mutex
	locks map[manifest.Key]*objectLock
}

type objectLock struct {
	taken    time.Time
	released chan struct{}
}

// lock returns nil if another work has had the object locked for too long.
func (l *objectLocks) lock(ctx context.Context, key manifest.Key) (unlock func()) {
	for {
		current, acquired := l.tryLock(key)
		if acquired {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.locks, key)
				close(current.released)
			}
		}
		select {
		case <-current.released:
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(current.taken.Add(lockPatience))):
			return nil
		}
	}
}

func (l *objectLocks) tryLock(key manifest.Key) (current *objectLock, acquired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.locks[key]; held != nil {
		return held, false
	}
	if l.locks == nil {
		l.locks = map[manifest.Key]*objectLock{}
	}
	l.locks[key] = &objectLock{taken: time.Now(), released: make(chan struct{})}
	return l.locks[key], true
}
