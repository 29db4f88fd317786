#include "threads.h"

Wait
thread_settle(Thread *thread, uint64_t time)
{
    if (time <= thread->since) {
        return (Wait){0};
    }
    Wait wait = {0, thread->since, time};
    uint64_t length = time - thread->since;
    thread->since = time;
    if (thread->state == THREAD_RUNNING) {
        thread->running += length;
        thread->recent_running += length;
    }
    else if (thread->state == THREAD_PREEMPTED) {
        thread->preempted += length;
    }
    else {
        thread->blocked += length;
        wait.sight = time >= thread->seen_at ? thread->sight : 0;
    }
    return wait;
}

Wait
thread_switch(Thread *thread, ThreadState state, uint64_t time)
{
    if (thread->state == THREAD_UNKNOWN && state != THREAD_RUNNING) {
        thread->state = THREAD_RUNNING;
    }
    else if ((thread->state == THREAD_RUNNING) == (state == THREAD_RUNNING)) {
        // A repeated record changes nothing. After a lost one, there is no
        // telling how the time was spent.
        thread->since = time > thread->since ? time : thread->since;
    }
    Wait wait = thread_settle(thread, time);
    if (time >= thread->seen_at && state != thread->state) {
        thread->sight = 0;
    }
    thread->state = state;
    thread->turns += state == THREAD_RUNNING;
    thread->recent_turns += state == THREAD_RUNNING;
    return wait;
}
