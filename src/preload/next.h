/* The functions that ours stand in front of: libc's, or those of a library preloaded after this one. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MG_EXPORT __attribute__((visibility("default")))

/* Exports a second name for a function of this file. On x86-64 the 64-bit names mean the same. */
#define MG_ALIAS(name, function) MG_EXPORT __typeof__(name)(name) __attribute__((alias(#function)))

struct mg_next {
#define NEXT(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses): it is a declarator.
#include "preload/next.def"
#undef NEXT
};

/* May be called before any constructor has run. */
const struct mg_next *mg_next(void);
