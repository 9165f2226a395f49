// Stands in for the system's header when a library is built, since no system header is in reach then.
#pragma once

using size_t = __SIZE_TYPE__;

#define NULL nullptr
