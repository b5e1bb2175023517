// A frontend in C that stands in for the guest's driver: it builds packets, hides its own in NOPs, flips, and reads
// a file into guest memory. It checks each result, and needs no Vulkan driver.
#define _GNU_SOURCE
#include <doorbell.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#define REQUIRE(holds)                                                             \
  if (!(holds)) {                                                                  \
    fprintf(stderr, "line %d: %s: %s\n", __LINE__, #holds, doorbell_last_error()); \
    exit(1);                                                                       \
  }
#define CHECK(call) REQUIRE((call) == DOORBELL_STATUS_OK)
#define REFUSED(call) REQUIRE((call) == DOORBELL_STATUS_INVALID_ARGUMENT)

enum { BASE = 0x100000, BYTES = 0x10000, DATA = BASE + 0x1000, LABELS = BASE + 0x2000, RING = BASE + 0x3000 };
enum { MARKER = 0x68750001, PATCHED_FLIP = 0x68750776, USER_DATA = 0x2e40 };

// Adds 1 to a dword for each thread, in the buffer in s0 to s3.
static const uint32_t increment[] = {0x34000082, 0xe0301000, 0x80000100, 0xbf8c0000,
                                     0x4a020281, 0xe0701000, 0x80000100, 0xbf810000};

static DoorbellGpu* gpu;
static DoorbellStream* stream;
static char* view;
// What the callbacks have heard: a letter for each flip and private packet, and the last warning.
static char heard[16], warning[256];

static volatile uint32_t* guest(uint32_t address) { return (uint32_t*)(view + (address - BASE)); }

#ifdef _WIN32
// Each call gives another view of the same memory.
static char* map_view(void) {
  static HANDLE section;
  if (!section) section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, BYTES, NULL);
  return MapViewOfFile(section, FILE_MAP_ALL_ACCESS, 0, 0, BYTES);
}

// Has the system, which cannot fault, write a dword.
static void read_from_pipe(void* to, uint32_t contents) {
  HANDLE in, out;
  DWORD bytes;
  REQUIRE(CreatePipe(&in, &out, NULL, 0) && WriteFile(out, &contents, 4, &bytes, NULL));
  REQUIRE(ReadFile(in, to, 4, &bytes, NULL) && bytes == 4);
}
#else
static char* map_view(void) {
  static int file = -1;
  if (file < 0) REQUIRE(ftruncate(file = memfd_create("guest", 0), BYTES) == 0);
  return mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void read_from_pipe(void* to, uint32_t contents) {
  int ends[2];
  REQUIRE(pipe(ends) == 0 && write(ends[1], &contents, 4) == 4 && read(ends[0], to, 4) == 4);
}
#endif

static void on_event(void* user, const DoorbellGpu* from, const DoorbellEvent* event) {
  (void)user, (void)from;
  if (event->kind == DOORBELL_EVENT_KIND_FLIP) heard[strlen(heard)] = (char)event->flip.argument;
  if (event->kind == DOORBELL_EVENT_KIND_PRIVATE) heard[strlen(heard)] = (char)event->words[event->word_count - 1];
}

static void on_log(void* user, uint32_t level, const char* message) {
  if (level == DOORBELL_LOG_WARNING) snprintf(user, sizeof warning, "%s", message);
}

static uint64_t submit(const DoorbellFlip* flips, size_t flip_count) {
  DoorbellCommands commands = {{0}, {0}};
  const DoorbellSubmit submission = {DOORBELL_QUEUE_GRAPHICS, &commands, 1, NULL, 0, NULL};
  uint64_t id;
  CHECK(doorbell_stream_words(stream, &commands.draw.host, &commands.draw.dwords));
  CHECK(doorbell_submit_with_flips(gpu, &submission, flips, flip_count, &id));
  CHECK(doorbell_stream_clear(stream));
  return id;
}

static void run(void) { CHECK(doorbell_wait(gpu, submit(NULL, 0), DOORBELL_FOREVER)); }

static void add_one(uint32_t address) {
  const uint32_t group[] = {64, 1, 1}, buffer[] = {address, 0, 4, 0x27fac};
  CHECK(doorbell_stream_compute_program(stream, BASE, group, buffer, 4));
  CHECK(doorbell_stream_dispatch(stream, 1, 1, 1));
}

static void structs_of_other_releases(DoorbellConfig config) {
  struct { DoorbellConfig known; uint64_t later; } newer = {config, 1};
  DoorbellGpu* other;
  REQUIRE(doorbell_version() == DOORBELL_VERSION);
  REFUSED(doorbell_create_sized(&newer.known, sizeof newer, &other));
  REFUSED(doorbell_create_sized(&config, 8, &other));
  config.options = ~0ull;
  REFUSED(doorbell_create(&config, &other));
  CHECK(doorbell_create_sized(&config, offsetof(DoorbellConfig, image_budget), &other));
  DoorbellStatistics older = {.draws = 7, .conflicts = 7};
  CHECK(doorbell_statistics_sized(other, &older, offsetof(DoorbellStatistics, conflicts)));
  REQUIRE(older.draws == 0 && older.conflicts == 7);
  CHECK(doorbell_destroy(other));
}

static void builders(void) {
  const uint32_t three = 3;
  CHECK(doorbell_stream_write(stream, DATA, &three, 1));
  add_one(DATA);
  CHECK(doorbell_stream_copy(stream, DATA + 4, DATA, 4));
  CHECK(doorbell_stream_fill(stream, DATA + 8, 5, 4));
  CHECK(doorbell_stream_predicate(stream, DATA + 0x100));
  CHECK(doorbell_stream_label(stream, DATA + 8, 6));
  CHECK(doorbell_stream_predicated(stream));
  CHECK(doorbell_stream_predicate(stream, 0));
  CHECK(doorbell_stream_timestamp(stream, DATA + 16));
  REFUSED(doorbell_stream_set(stream, 0, &three, 1));
  REFUSED(doorbell_stream_load(stream, USER_DATA, 0x1000, DATA));
  REFUSED(doorbell_stream_fill(stream, DATA, 0, 1 << 26));
  run();
  uint64_t now;
  CHECK(doorbell_timestamp(gpu, &now));
  REQUIRE(*guest(DATA) == 4 && *guest(DATA + 4) == 4 && *guest(DATA + 8) == 5 && *guest(DATA + 16) == now && now);
}

static void flips_and_private_packets(void) {
  const uint32_t marker[] = {MARKER, 'b'}, flip = PATCHED_FLIP;
  const DoorbellFlip flips[] = {{0, 0, 0, 'a', LABELS}, {0, 1, 0, 'd', 0}}, from_cpu = {0, 1, 0, 'c', 0};
  uint64_t id;
  size_t blocked;
  CHECK(doorbell_listen_for(gpu, DOORBELL_TAG_FIRST_DWORD, MARKER, DOORBELL_PIPE_BOTTOM));
  CHECK(doorbell_stream_nop(stream, 0, &flip, 1));
  CHECK(doorbell_stream_nop(stream, 0, marker, 2));
  CHECK(doorbell_stream_wait(stream, LABELS, DOORBELL_COMPARE_EQUAL, 0));
  CHECK(doorbell_stream_nop(stream, 0, &flip, 1));
  submit(flips, 2);
  CHECK(doorbell_flip(gpu, &from_cpu, &id));
  CHECK(doorbell_wait(gpu, id, DOORBELL_FOREVER));
  CHECK(doorbell_settle(gpu, &blocked));
  *guest(LABELS) = 0;  // the first buffer has left the screen
  CHECK(doorbell_wait_idle(gpu, DOORBELL_FOREVER));
  REQUIRE(blocked == 1 && !strcmp(heard, "abcd"));
}

static void a_ring_that_is_paused_and_then_abandoned(void) {
  const uint32_t* words;
  uint32_t dwords;
  uint64_t id, again;
  CHECK(doorbell_stream_wait(stream, LABELS, DOORBELL_COMPARE_EQUAL, 9));
  CHECK(doorbell_stream_words(stream, &words, &dwords));
  memcpy(view + (RING - BASE), words, 4 * dwords);
  CHECK(doorbell_stream_clear(stream));
  CHECK(doorbell_map_ring(gpu, 0, RING, 64, LABELS + 8));
  CHECK(doorbell_pause(gpu));
  CHECK(doorbell_ring_submission(gpu, 0, dwords, &id));
  CHECK(doorbell_ring_submission(gpu, 0, dwords, &again));
  CHECK(doorbell_abandon(gpu, id));
  CHECK(doorbell_settle(gpu, NULL));
  REQUIRE(again == DOORBELL_NO_SUBMISSION && doorbell_wait(gpu, id, 0) == DOORBELL_STATUS_TIMED_OUT);
  CHECK(doorbell_resume(gpu));
  REQUIRE(doorbell_wait(gpu, id, DOORBELL_FOREVER) == DOORBELL_STATUS_FAULT && strstr(warning, "waits for ever"));
}

static void a_file_read(void) {
  add_one(DATA);
  run();
  CHECK(doorbell_begin_io(gpu, DATA, 4));
  read_from_pipe(view + (DATA - BASE), 41);
  CHECK(doorbell_end_io(gpu, DATA, 4));
  add_one(DATA);
  run();
  REQUIRE(*guest(DATA) == 42);
}

static void pictures_for_a_capture(void) {
  DoorbellDisplayBuffer picture = {.address = DATA, .width = 8, .height = 8, .pitch = 8};
  CHECK(doorbell_capture_picture(gpu, &picture, "linear"));
  picture.tiled = true;
  REFUSED(doorbell_capture_picture(gpu, &picture, "tiled"));
}

int main(void) {
  CHECK(doorbell_set_log(DOORBELL_LOG_WARNING, on_log, warning));
  DoorbellConfig config = doorbell_default_config(DOORBELL_GFX7);
  config.on_event = on_event;
  config.image_budget = 1 << 30;
  config.options = DOORBELL_OPTION_DETERMINISTIC_CLOCK;
  CHECK(doorbell_create(&config, &gpu));
  CHECK(doorbell_stream_create(DOORBELL_GFX7, &stream));

  view = map_view();
  CHECK(doorbell_map_trapped(gpu, BASE, BYTES, view, map_view()));
  CHECK(doorbell_install_fault_handler(gpu));
  memcpy(view, increment, sizeof increment);

  structs_of_other_releases(config);
  builders();
  flips_and_private_packets();
  a_ring_that_is_paused_and_then_abandoned();
  a_file_read();
  pictures_for_a_capture();
  CHECK(doorbell_stream_destroy(stream));
  CHECK(doorbell_destroy(gpu));
  puts("The driver's calls all gave what they should.");
}
