/* Lets untraced threads pass the breakpoints that a debugger has put in host code, such as in malloc. */
#pragma once

/* Installs a handler of SIGTRAP, once. It covers the libraries that are loaded by then. */
void mg_host_breakpoints_pass(void);
