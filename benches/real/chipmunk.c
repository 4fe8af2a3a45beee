// A chain of bodies on springs and pins swings under gravity, in the Chipmunk physics engine.
#include <chipmunk/chipmunk.h>

#include "check.h"

enum { LINKS = 6 };

static double chain(const double *x) {
  cpSpace *space = cpSpaceNew();
  cpSpaceSetGravity(space, cpv(0, -x[0]));
  cpBody *bodies[LINKS], *last = cpSpaceGetStaticBody(space);
  cpConstraint *joints[LINKS];
  for (int k = 0; k < LINKS; last = bodies[k++]) {
    bodies[k] = cpSpaceAddBody(space, cpBodyNew(x[1] + 0.1 * k, 1));
    cpBodySetPosition(bodies[k], cpv(k + 1, 0.1 * k));
    joints[k] = k % 2 ? cpPinJointNew(last, bodies[k], cpvzero, cpv(0.1, 0)) : cpDampedSpringNew(last, bodies[k], cpvzero, cpvzero, 1, x[2], x[3]);
    cpSpaceAddConstraint(space, joints[k]);
  }
  for (int step = 0; step < 200; step++) cpSpaceStep(space, 0.01);
  double result = cpBodyGetPosition(last).x + cpBodyGetVelocity(last).y;
  cpSpaceFree(space);
  for (int k = 0; k < LINKS; k++) cpConstraintFree(joints[k]), cpBodyFree(bodies[k]);
  return result;
}
CHECK(chain, 1e-5, 9.81, 1, 80, 0.5)
