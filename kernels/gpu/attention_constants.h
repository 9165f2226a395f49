// What the GPU's attention kernel and the code that launches it agree on.
#pragma once

enum { kQueries = 16, kWidth = 64, kTeam = 8 };
