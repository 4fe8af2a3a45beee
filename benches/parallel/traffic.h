// What a rank has sent. A collective counts the bytes of the rank's own part.
typedef struct Traffic {
  long messages, message_bytes, collectives, collective_bytes;
} Traffic;

extern Traffic traffic;
