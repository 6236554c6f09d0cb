/* Threads of weft's own, which must take none of the application's signals. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create(). */
static inline int thread_start(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}
