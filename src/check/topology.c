/* The drawing: devices in a row, what leads to the host above them, and all else below. */
#include "html.h"
#include "wiring.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. */
#define PAGE_WIDTH 1000
#define MAX_PITCH 124
#define MIN_PITCH 62
#define BOX_HEIGHT 42
#define BAR_HEIGHT 24
#define LANE 40
#define GAP 5
#define LETTER 7
#define CABLE_DROP 22

struct drawing {
  FILE *file;
  const struct sweep *sweep;
  struct wiring wiring;
  int lanes[WIRING_MAX_HUBS]; /* from 1, counted away from the devices */
  int pitch;
  int row_top;      /* of the devices */
  int cable_height; /* between the devices and the hubs below */
};

struct box {
  int x, y, width, height;
};

static const char *class_of(const struct fault *fault) {
  return fault ? outcome_label(fault) : "";
}

/* The end of a long name tells hosts apart. */
static struct words shortened(const char *name, int width) {
  size_t room = (size_t)width / LETTER, length = strlen(name);
  struct words words;
  if (length <= room)
    TEXT_COPY(words.text, name);
  else
    snprintf(words.text, sizeof words.text, "..%s", name + length - (room - 2));
  return words;
}

static void write_rectangle(FILE *file, const char *kind, const char *name,
                            const struct fault *fault, struct box box) {
  html(file,
       "<g class=\"%s %s\" data-part=\"%s\"><title>%s</title>"
       "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/>",
       kind, class_of(fault), name, fault ? fault->message : name, box.x, box.y, box.width,
       box.height);
}

static void write_device(FILE *file, const struct sweep *sweep, const char *name, struct box box) {
  const struct fault *fault = wiring_fault_on(sweep, name);
  int middle = box.x + box.width / 2;
  write_rectangle(file, "device", name, fault, box);
  html(file, "<text x=\"%d\" y=\"%d\">%s</text>", middle, box.y + (fault ? 18 : 26),
       shortened(name, box.width).text);
  if (fault)
    html(file, "<text class=\"small\" x=\"%d\" y=\"%d\">%s</text>", middle, box.y + 34,
         outcome_label(fault));
  html(file, "</g>\n");
}

static int first_member(const struct hub *hub) {
  return __builtin_ctz(hub->members);
}

static int last_member(const struct hub *hub) {
  return WIRING_MAX_DEVICES - 1 - __builtin_clz(hub->members);
}

/* The narrower a hub, the nearer to the devices. */
static int compare_hubs(const void *a, const void *b) {
  const struct hub *left = a, *right = b;
  if (left->is_host != right->is_host)
    return left->is_host - right->is_host;
  int wider = (last_member(left) - first_member(left)) - (last_member(right) - first_member(right));
  return wider ? wider : strverscmp(right->name, left->name);
}

/* Puts each hub beyond those that it overlaps, and returns how many lanes that side needs. */
static int assign_lanes(struct drawing *drawing, bool above) {
  const struct hub *hubs = drawing->wiring.hubs;
  int count = 0;
  for (int i = 0; i < drawing->wiring.hub_count; i++) {
    if (hubs[i].leads_to_host != above)
      continue;
    drawing->lanes[i] = 1;
    for (int j = 0; j < i; j++)
      if (hubs[j].leads_to_host == above && drawing->lanes[j] >= drawing->lanes[i] &&
          first_member(&hubs[j]) <= last_member(&hubs[i]) &&
          first_member(&hubs[i]) <= last_member(&hubs[j]))
        drawing->lanes[i] = drawing->lanes[j] + 1;
    if (drawing->lanes[i] > count)
      count = drawing->lanes[i];
  }
  return count;
}

static int middle_of(const struct drawing *drawing, int device) {
  return device * drawing->pitch + drawing->pitch / 2;
}

static struct box box_of_hub(const struct drawing *drawing, int index) {
  const struct hub *hub = &drawing->wiring.hubs[index];
  int offset = drawing->lanes[index] * LANE;
  int y = drawing->row_top - offset;
  if (!hub->leads_to_host)
    y = drawing->row_top + BOX_HEIGHT + drawing->cable_height + offset - BAR_HEIGHT;
  int width = (last_member(hub) - first_member(hub) + 1) * drawing->pitch;
  return (struct box){first_member(hub) * drawing->pitch + GAP, y, width - 2 * GAP, BAR_HEIGHT};
}

/* A line from each member, which ends in a dot where it joins the hub. */
static void write_spokes(const struct drawing *drawing, int index) {
  const struct hub *hub = &drawing->wiring.hubs[index];
  int edge = box_of_hub(drawing, index).y + (hub->leads_to_host ? BAR_HEIGHT : 0);
  for (int device = 0; device < drawing->wiring.device_count; device++)
    if (hub->members >> device & 1)
      html(drawing->file, "<path d=\"M%d %dV%d\"/><circle cx=\"%d\" cy=\"%d\" r=\"4\"/>",
           middle_of(drawing, device), drawing->row_top, edge, middle_of(drawing, device), edge);
}

static void write_hub(const struct drawing *drawing, int index) {
  const char *name = drawing->wiring.hubs[index].name;
  const struct fault *fault = wiring_fault_on(drawing->sweep, name);
  struct box box = box_of_hub(drawing, index);
  char label[PART_SIZE + 16];
  snprintf(label, sizeof label, "%s%s%s", name, fault ? " " : "", class_of(fault));
  write_rectangle(drawing->file, "hub", name, fault, box);
  html(drawing->file, "<text x=\"%d\" y=\"%d\">%s</text></g>\n", box.x + box.width / 2, box.y + 17,
       shortened(label, box.width).text);
}

/* How far below the devices it hangs. */
static int depth_of(const struct cable *cable) {
  int span = cable->ends[1] - cable->ends[0];
  return CABLE_DROP + 9 * (span < 12 ? span : 12);
}

static void write_cable(const struct drawing *drawing, const struct cable *cable) {
  int left = middle_of(drawing, cable->ends[0]) + 2 * GAP;
  int right = middle_of(drawing, cable->ends[1]) - 2 * GAP;
  int top = drawing->row_top + BOX_HEIGHT, middle = (left + right) / 2;
  const struct fault *fault = cable->fault;
  html(drawing->file,
       "<g class=\"cable %s\" data-part=\"%s\"><title>%s</title><path d=\"M%d %dQ%d %d %d %d\"/>",
       class_of(fault), fault ? fault->blame : "", fault ? fault->message : cable->medium, left,
       top, middle, top + 2 * depth_of(cable), right, top);
  int bottom = top + depth_of(cable);
  if (fault)
    html(drawing->file,
         "<rect x=\"%d\" y=\"%d\" width=\"68\" height=\"18\" rx=\"4\"/>"
         "<text class=\"small\" x=\"%d\" y=\"%d\">%s</text>",
         middle - 34, bottom - 9, middle, bottom + 4, outcome_label(fault));
  else if (drawing->wiring.cable_count < drawing->wiring.device_count)
    html(drawing->file, "<text class=\"small\" x=\"%d\" y=\"%d\">%s</text>", middle, bottom - 10,
         cable->medium);
  html(drawing->file, "</g>\n");
}

static void begin_picture(FILE *file, int width, int height) {
  html(file,
       "<figure><svg role=\"img\" aria-label=\"Topology\" width=\"%d\" viewBox=\"0 0 %d %d\">\n",
       width, width, height);
}

static void write_wired(FILE *file, const struct exam *exam, const char **devices, size_t count) {
  struct drawing drawing = {file, &exam->sweep, .wiring = wiring_find(exam, devices, count)};
  struct wiring *wiring = &drawing.wiring;
  drawing.pitch = (int)fmax(MIN_PITCH, fmin(MAX_PITCH, PAGE_WIDTH / (double)count));
  qsort(wiring->hubs, wiring->hub_count, sizeof *wiring->hubs, compare_hubs);
  drawing.row_top = GAP + LANE * assign_lanes(&drawing, true);
  for (int i = 0; i < wiring->cable_count; i++)
    drawing.cable_height = (int)fmax(drawing.cable_height, depth_of(&wiring->cables[i]) + GAP);
  int below = drawing.cable_height + LANE * assign_lanes(&drawing, false);

  begin_picture(file, drawing.pitch * (int)count, drawing.row_top + BOX_HEIGHT + below + 2 * GAP);
  for (int i = 0; i < wiring->hub_count; i++)
    write_spokes(&drawing, i);
  for (int i = 0; i < wiring->hub_count; i++)
    write_hub(&drawing, i);
  for (int i = wiring->cable_count - 1; i >= 0; i--)
    write_cable(&drawing, &wiring->cables[i]);
  for (int i = 0; i < wiring->device_count; i++)
    write_device(file, &exam->sweep, devices[i],
                 (struct box){i * drawing.pitch + GAP, drawing.row_top, drawing.pitch - 2 * GAP,
                              BOX_HEIGHT});
}

static void write_grid(FILE *file, const struct sweep *sweep, const char **devices, int count) {
  const int columns = 12, pitch = PAGE_WIDTH / columns, row_height = BOX_HEIGHT + 2 * GAP;
  begin_picture(file, PAGE_WIDTH, (count + columns - 1) / columns * row_height);
  for (int i = 0; i < count; i++)
    write_device(file, sweep, devices[i],
                 (struct box){i % columns * pitch + GAP, i / columns * row_height + GAP,
                              pitch - 2 * GAP, BOX_HEIGHT});
}

void topology_write(FILE *file, const struct exam *exam) {
  size_t count;
  const char **devices = wiring_devices(exam, &count);
  if (count > WIRING_MAX_DEVICES)
    write_grid(file, &exam->sweep, devices, (int)count);
  else if (count)
    write_wired(file, exam, devices, count);
  if (count)
    html(file, "</svg></figure>\n");
  if (count && count <= WIRING_MAX_DEVICES)
    html(file, "<p class=\"note\">A dot joins a device to what it shares with others. Any curve is "
               "a direct connection.</p>\n");
  free(devices);
}
