#pragma once
#include <stddef.h>

extern struct File *stderr;
int fprintf(struct File *, const char *, ...), snprintf(char *, __SIZE_TYPE__, const char *, ...);
int fputs(const char *, struct File *);
