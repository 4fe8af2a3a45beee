// Threads that a differentiated function starts. Each runs to its end as soon as it is started, which is one of the orders
// that the program allows. `src/prepare/threads.rs` puts IN_TURN(name) in place of `name`.
#pragma once
#include "rule.h"

#define IN_TURN(name) MODEL(in_turn_##name)

SPECIALISED void stop_waiting(void) { stop("a thread waits for another, but inside a derivative each runs to its end when it is started"); }
