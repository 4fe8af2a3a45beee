// The routines of the other file.

static Noise far_noise;
static const double *kept;

void far_reset(void) { far_noise.state = 1, kept = table; }
void far_stir(Noise *noise) { noise->level = NEXT_LEVEL(noise->state); }
double far_draw(int skip) { return far_noise.state += skip, NEXT_LEVEL(far_noise.state); }
void far_keep(const double *pointer) { kept = pointer; }
double far_read(int index) { return kept[index]; }

#define FAR_SHAPE(number, fields, other) TURN(far_turn##number, number, other)
SHAPES(FAR_SHAPE)
