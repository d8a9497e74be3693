package daemon

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/transport"
)

// contestedLock refuses a write that isn't based on the latest record, as the API server does.
type contestedLock struct {
	mu     sync.Mutex
	record resourcelock.LeaderElectionRecord
	// unread says that another replica has written since the last read, and stalls that the next read gets no answer.
	unread, stalls bool
}

func (l *contestedLock) takeOver(holder string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record.HolderIdentity, l.unread, l.stalls = holder, true, true
}

func (l *contestedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stalls {
		l.stalls = false
		<-ctx.Done()
		return nil, nil, ctx.Err()
	}
	l.unread = false
	return new(l.record), []byte(l.record.HolderIdentity), nil
}

func (l *contestedLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unread {
		return errors.New("the lease has been modified")
	}
	l.record = record
	return nil
}

func (l *contestedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.Update(ctx, record)
}

func (*contestedLock) RecordEvent(string) {}
func (*contestedLock) Identity() string   { return "this" }
func (*contestedLock) Describe() string   { return "default/lock" }

func TestATermGivesUpOnlyItsOwnLease(t *testing.T) {
	for name, successor := range map[string]string{"it still holds the lease": "", "another took the lease while it was cut off": "other"} {
		t.Run(name, func(t *testing.T) {
			g, lock := NewWithT(t), &contestedLock{}
			e := &election{
				log: logr.Discard(), lock: lock,
				options: &Options{LeaseDuration: time.Hour, RenewDeadline: 200 * time.Millisecond, RetryPeriod: 10 * time.Millisecond},
				lead: func(ctx context.Context, _ transport.WrapperFunc) error {
					if successor != "" {
						lock.takeOver(successor)
						<-ctx.Done()
					}
					return nil
				},
			}
			g.Expect(e.term(t.Context())).To(Succeed())
			g.Expect(lock.record.HolderIdentity).To(Equal(successor))
		})
	}
}
