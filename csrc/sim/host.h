// The work on one battle that takes the host's time, compiled for the processor that runs it.
#pragma once

#include "step.h"

namespace sim {

// Plays `actions` [n_allies], unless they are null, and reports the battle.
void play_and_report(const Scenario& s, Battle& b, const int64_t* actions, const Outputs& out,
                     size_t slot, bool restart);

}  // namespace sim
