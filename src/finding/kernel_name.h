/* Kernels' names as people read them. Templates make names of thousands of characters. */
#pragma once

/* A name of up to 100 characters is kept. A longer one loses its namespaces, parameters, lambdas and numbers,
 * which leaves the functors that tell one operator from another. Release with free. */
char *mg_kernel_name_shorten(const char *name);
