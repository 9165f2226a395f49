// Every function that ir/scalar.h lists.
#pragma once

#include "kernels/arithmetic.h"
#include "kernels/math_double.h"
#include "kernels/math_float.h"
