#pragma once
#include <stddef.h>

void *memcpy(void *, const void *, __SIZE_TYPE__), *memmove(void *, const void *, __SIZE_TYPE__);
void *memset(void *, int, __SIZE_TYPE__), *memchr(const void *, int, __SIZE_TYPE__);
int memcmp(const void *, const void *, __SIZE_TYPE__), strcmp(const char *, const char *);
__SIZE_TYPE__ strlen(const char *);
char *strchr(const char *, int);
