// FFTW 3.3. A plan says which arrays it is for, wherever it was made. Running one copies its input out of them, makes a
// ruled call on packed arrays, and copies the result back.
#include "../rule.h"

#define TEXT(word) TEXT_OF_EXPANDED(word)
#define TEXT_OF_EXPANDED(word) #word
#define OWN(name) LIBRARY(FFTW(name))

#include "plans.h"
#include "transform.h"
#include "execution.h"
