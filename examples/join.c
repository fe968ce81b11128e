/* An inner join on the first column. A tag in the key brings each group's left rows first. */
#define MR_JOB join
#define MR_KEY (id, INTEGER_NULL), (side, INTEGER)
#define MR_GROUP_BY id
#define MR_VALUE (text, TEXT)
#define MR_OUTPUT (key, INTEGER), (left_value, TEXT), (right_value, TEXT)
#include <mapreduce.h>

enum { LEFT, RIGHT };

MR_LABELLED_INPUT(left, (key, INTEGER_NULL), (value, TEXT));
MR_LABELLED_INPUT(right, (key, INTEGER_NULL), (value, TEXT));

MR_LABELLED_MAP(left) {
  emit(in.key, LEFT, in.value);
}

MR_LABELLED_MAP(right) {
  emit(in.key, RIGHT, in.value);
}

typedef struct left_row {
  mr_text text;
  struct left_row *next;
} left_row;

MR_REDUCE {
  if (key.id.type == MR_NULL) /* as in SQL, NULL joins nothing */
    return;
  left_row *first = NULL, **end = &first;
  while (next_value()) {
    if (key.side == LEFT) {
      *end = mr_alloc(sizeof(left_row));
      (*end)->text = mr_copy(value.text);
      end = &(*end)->next;
    } else {
      for (const left_row *left = first; left; left = left->next)
        output(key.id, left->text, value.text);
    }
  }
}
