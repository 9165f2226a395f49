// Every function that ir/expr/scalar.h lists.
#pragma once

#include "kernels/math/arithmetic.h"
#include "kernels/math/double.h"
#include "kernels/math/float.h"
#include "kernels/math/power.h"
#include "kernels/math/trigonometric.h"
