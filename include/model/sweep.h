/* Everything that one sweep found, with what it inherited from the sweeps before it. */
#ifndef SWEEP_H
#define SWEEP_H

#include "model/parts.h"
#include "model/summary.h"

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#define SWEEP_MAX_LINKS 500000
#define MESSAGE_SIZE 512
#define STATUS_SIZE 320

/* A status that convicts a part with no measurement, such as a lost GPU. */
struct check {
  char part[PART_SIZE];
  char name[TEST_SIZE];
  enum link_state seen; /* in this sweep; LINK_UNKNOWN if it could not be read */
  char message[STATUS_SIZE];
  char signature[200]; /* what stays the same while the message's counts change; may be empty */
  char accepted[STATUS_SIZE];   /* a signature that an operator has taken as normal */
  char hardware[HARDWARE_SIZE]; /* what its history follows if parts are renamed, such as a UUID */
  char medium[MEDIUM_SIZE];     /* the kind of link that it is about; may be empty */
  bool is_warning;              /* odd but not proven: it stands until it is ok or accepted */
  double expires_wall_seconds;  /* when it ends by itself; else 0 */
  struct verdict verdict;
};

struct fault {
  char blame[PART_SIZE];
  char message[MESSAGE_SIZE];
  enum link_state state; /* the worst among its links and checks */
  bool is_warning;       /* worth a look, but no part is convicted */
  bool by_status;        /* a check convicts it */
  double sibling_ratio;  /* its lowest reading as a share of that link's siblings; else 0 */
  double since_wall_seconds;
  bool seen;               /* this very sweep confirmed it */
  char cause[STATUS_SIZE]; /* what status and evidence say, as in the message */
  /* Of the reading that the message quotes; the numbers are 0 if it has no value. */
  char medium[MEDIUM_SIZE];
  bool is_latency;
  double measured, expected;
};

/* A part that was degraded within the last day, and recovered. */
struct relapse {
  char blame[PART_SIZE];
  int count;                 /* of such spells, each within a day of the one before */
  double began_wall_seconds; /* of the spell under way; else 0 */
  double ended_wall_seconds;
  double longest_seconds;
  double lowest_ratio;
  bool has_paged; /* the spell under way is a fault */
};

/* A zeroed struct is an empty sweep. Adding to an array moves it: keep indices, not pointers. */
struct sweep {
  struct link *links;
  size_t link_count;
  struct check *checks;
  size_t check_count;
  struct fault *faults;
  size_t fault_count;
  struct relapse *relapses;
  size_t relapse_count;
  struct part *parts;
  size_t part_count;
  struct passage *passages;
  size_t passage_count;
  json_t *parts_by_name;
  bool lacks_parts; /* sweep_pass() has failed */
  json_t *evidence; /* a text for each part that has some; not stored */
  json_t *records;  /* further records, printed as they are */
  json_t *notes;    /* an object that the probe finds again in its next sweep */
  struct summary summary;
  /* The probe sets these two as it plans. See store/store.h. */
  bool is_large;            /* too many links to publish each, or to read all at every sweep */
  char rail[ENDPOINT_SIZE]; /* whose turn it is among the links that rotate; not stored */

  struct sweep_source {
    char host[72];
    char probe[TEST_SIZE]; /* its command */
    char block[88];        /* with the digest of the settings that shape values, if there is one */
  } source;
  int version;      /* of the state that it was read from */
  int64_t sequence; /* counts the changes to the stored state */
  double wall_seconds;
  double duration_seconds;
  double bytes;    /* moved over links, verification included */
  int rounds;      /* of transfers that ran side by side */
  bool unsettled;  /* another sweep soon could declare or clear a fault */
  bool has_news;   /* store it, even if it is a health or passive run that changed no verdict */
  bool is_partial; /* it covers only some of the block's links, and leaves the others untouched */
  double stray_share; /* the share of links lately found low although all their parts are well */
  /* "driver 580.1": a change may shift every link alike. The first word names that warning. */
  char software[32];
};

/* Frees what it holds and leaves it empty. */
void sweep_clear(struct sweep *sweep);

/* Each returns a new element, zeroed but for what is given. Too long a name is an error. */
struct link *sweep_add_link(struct sweep *sweep, const char *src, const char *dst, const char *test,
                            struct error *error);
/* A link of another sweep, with its parts and history, as not tried in this one. */
struct link *sweep_copy_link(struct sweep *sweep, const struct sweep *source,
                             const struct link *original, struct error *error);
struct relapse *sweep_add_relapse(struct sweep *sweep, const char *blame, struct error *error);
struct fault *sweep_add_fault(struct sweep *sweep, const char *blame, struct error *error);
/* A check that an earlier sweep failed stands until this reports it as ok, or until it reports
 * that check for other parts only and no link meets this one. */
struct check *sweep_add_check(struct sweep *sweep, const char *part, const char *name,
                              enum link_state seen, const char *message, struct error *error);

/* What `baseline accept` takes as normal: the signature, or else the message. */
const char *check_signature(const struct check *check);
/* Quoted in the part's message if it is blamed. It convicts nothing. */
void sweep_add_evidence(struct sweep *sweep, const char *part, const char *text);

/* Takes ownership of `record`, an object with a "kind". */
void sweep_add_record(struct sweep *sweep, json_t *record);
/* Something that the operator should hear of, although the sweep goes on. */
void sweep_add_notice(struct sweep *sweep, const struct error *problem);
/* A value for the plugins to publish as PLUGIN-PART/TYPE-BLOCK[-NAME]. `type` is in types.def. */
void sweep_add_metric(struct sweep *sweep, const char *part, const char *type, const char *name,
                      double value);

const struct fault *sweep_find_fault(const struct sweep *sweep, const char *blame);
/* A name map, for the caller to free, with 0 for each part at fault and 1 for each warned of. */
json_t *sweep_blamed_parts(const struct sweep *sweep);

/* Gives each link and check of `sweep` its history from `previous`, and appends those that only
 * `previous` has. Call it once, when the probe has added all its links. */
int sweep_inherit(struct sweep *sweep, const struct sweep *previous, struct error *error);

#endif
