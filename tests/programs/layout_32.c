/* The structures where pointers have 32 bits. Programs depend on these numbers. Never change one. */
#include "ingot/abi.h"
#include "ingot/labels.h"
#include "ingot/language.h"
#include "ingot/pictures.h"

#if __SIZEOF_POINTER__ == 4
#define AT(type, member, offset) _Static_assert(offsetof(ingot_##type, member) == (offset), #type "." #member)
#define ENDS(type, member, offset, size) \
    AT(type, member, offset);            \
    _Static_assert(sizeof(ingot_##type) == (size), #type)

AT(tensor, device, 4);
AT(tensor, ndim, 12);
AT(tensor, dtype, 16);
AT(tensor, shape, 20);
AT(tensor, strides, 24);
ENDS(tensor, byte_offset, 32, 40);
AT(value, tensor, 8);
AT(value, items, 48);
ENDS(value, item_count, 52, 56);
ENDS(string, length, 4, 8);
ENDS(port, axis_names, 24, 28);
ENDS(model, source_sha256, 28, 32);
ENDS(options, setting_count, 12, 16);
ENDS(setting, value, 4, 8);
ENDS(error, message, 4, 512);
AT(profile_event, operations, 16);
ENDS(profile_event, end_ns, 32, 40);
AT(picture, planes, 12);
AT(picture, strides, 24);
ENDS(picture, colours, 48, 56);
ENDS(class, label, 8, 12);
ENDS(message, length, 8, 12);
AT(generation, seed, 32);
ENDS(generation, setting_count, 60, 64);
ENDS(answer, ending, 16, 20);
#endif
