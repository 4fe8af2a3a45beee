// Harness for forward mode over reverse mode. The `loss` takes gradients, and its `gradient` is a slope of that.
#pragma once
#include "../forward.h"
#undef __enzyme_autodiff
