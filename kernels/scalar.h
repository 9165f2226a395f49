// Every function that ir/scalar.h lists.
#pragma once

#include "kernels/arithmetic.h"
#include "kernels/math_double.h"
#include "kernels/math_float.h"
#include "kernels/math_power.h"
#include "kernels/math_trigonometric.h"
