#include "fiber.h"

#include "network.h"

#include <ucontext.h>

enum { STACK_SIZE = 128 * KIB };

struct fiber {
    char stack[STACK_SIZE];
    ucontext_t context;
    void (*body)(void *);
    void *argument;
};

static struct fiber *fibers[PORTS_MAX], *running;
static ucontext_t main_context;

/* AddressSanitizer must be told of each change of stack. These are null without it. */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **save, const void *stack,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *saved, const void **old_stack,
                                                           size_t *old_size);
static const void *main_stack;
static size_t main_stack_size;

static void announce_arrival(void *saved)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(saved, running ? &main_stack : NULL,
                                        running ? &main_stack_size : NULL);
}

/* Null stands for the main stack. */
static void switch_to(struct fiber *next)
{
    struct fiber *previous = running;
    void *saved = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&saved, next ? next->stack : main_stack,
                                       next ? STACK_SIZE : main_stack_size);
    running = next;
    swapcontext(previous ? &previous->context : &main_context,
                next ? &next->context : &main_context);
    announce_arrival(saved);
}

static void begin(void)
{
    announce_arrival(NULL);
    running->body(running->argument);
    fiber_yield();
    fail("a process ran after its end");
}

struct fiber *fiber_new(size_t index, void (*body)(void *), void *argument)
{
    if (!fibers[index])
        fibers[index] = own_alloc(sizeof(struct fiber));
    struct fiber *volatile fiber =
        fibers[index]; /* getcontext() may return twice, for all GCC knows */
    fiber->body = body;
    fiber->argument = argument;
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_SIZE};
    fiber->context.uc_link = NULL;
    makecontext(&fiber->context, begin, 0);
    return fiber;
}

void fiber_resume(struct fiber *fiber)
{
    require(!running, "one process ran another");
    switch_to(fiber);
}

void fiber_yield(void)
{
    require(running, "the engine blocked in a call that should not");
    switch_to(NULL);
}
