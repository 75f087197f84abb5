#include "modbus/item.h"

#include "base/array.h"

#include <string.h>
#include <strings.h>

struct mb_item *mb_item_add_child(struct mb_item *parent, const char *key, struct error *error) {
  struct mb_item *children =
      array_with_room(parent->children, parent->child_count, sizeof *children);
  if (children)
    parent->children = children;
  char *copy = children ? strdup(key) : NULL;
  if (!copy) {
    (void)error_no_memory(error);
    return NULL;
  }
  children[parent->child_count] = (struct mb_item){.key = copy};
  return &children[parent->child_count++];
}

int mb_item_add_value(struct mb_item *item, const char *text, bool literal, struct error *error) {
  struct mb_item_value *values = array_with_room(item->values, item->value_count, sizeof *values);
  if (!values)
    return error_no_memory(error);
  item->values = values;
  char *copy = strdup(text);
  if (!copy)
    return error_no_memory(error);
  values[item->value_count++] = (struct mb_item_value){copy, literal};
  return 0;
}

void mb_item_clear(struct mb_item *item) {
  for (int i = 0; i < item->value_count; i++)
    free(item->values[i].text);
  for (int i = 0; i < item->child_count; i++)
    mb_item_clear(&item->children[i]);
  free(item->key);
  free(item->values);
  free(item->children);
  *item = (struct mb_item){0};
}

bool mb_item_is(const struct mb_item *item, const char *key) {
  return strcasecmp(item->key, key) == 0;
}
