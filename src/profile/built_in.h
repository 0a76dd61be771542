/* The profiles that are compiled in. Private to this module. */
#pragma once

/* The JSON text of a built-in profile named in any case, or by its target, or NULL. */
const char *mg_profile_built_in_text(const char *name);
