// Gives the C API bad arguments, checks that other work is left whole, and times a small submission.
#include <doorbell.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(call, status, words)                                                     \
  if ((call) != DOORBELL_STATUS_##status || !strstr(doorbell_last_error(), words)) {    \
    fprintf(stderr, "%s is not %s: %s\n", #call, #status, doorbell_last_error());       \
    exit(1);                                                                            \
  }

int main() {
  DoorbellGpu* gpu = nullptr;
  DoorbellConfig config = doorbell_default_config(99);
  EXPECT(doorbell_create(nullptr, &gpu), INVALID_ARGUMENT, "`config` is null");
  EXPECT(doorbell_create(&config, &gpu), INVALID_ARGUMENT, "`generation` is 99");
  config.generation = DOORBELL_PS5;
  config.adapter = "no such adapter";
  EXPECT(doorbell_create(&config, &gpu), DEVICE, "adapter");
  config.adapter = nullptr;
  EXPECT(doorbell_create(&config, &gpu), OK, "");

  const uint32_t label[] = {0xc0064900, 0x528, 1u << 29, 0x1000, 0, 7, 0, 0};
  DoorbellCommands commands{{0, label, 8}, {}};
  const DoorbellSubmit submit{DOORBELL_QUEUE_GRAPHICS, &commands, 1, nullptr, 0, nullptr};
  uint64_t id;
  uint32_t value;
  EXPECT(doorbell_map(gpu, 0x1000, 0x1000), OK, "");
  EXPECT(doorbell_submit(gpu, &submit, &id), OK, "");
  EXPECT(doorbell_map(nullptr, 0x1000, 0x1000), INVALID_ARGUMENT, "`gpu` is null");
  EXPECT(doorbell_map(gpu, 0x1000, ~0ull), INVALID_ARGUMENT, "wrap");
  EXPECT(doorbell_map_reported(gpu, 0x1000, 0x1000, reinterpret_cast<char*>(&id) + 1), INVALID_ARGUMENT, "whole pages");
  EXPECT(doorbell_read(gpu, 0x1ffe, &value, 4), UNMAPPED, "0x2000");
  EXPECT(doorbell_write(gpu, 0x1000, nullptr, 4), INVALID_ARGUMENT, "null");
  EXPECT(doorbell_wait(gpu, id + 1, 0), INVALID_ARGUMENT, "no submission 1");
  commands.draw.host = reinterpret_cast<const uint32_t*>(reinterpret_cast<const char*>(label) + 1);
  EXPECT(doorbell_submit(gpu, &submit, nullptr), INVALID_ARGUMENT, "misaligned");
  commands.draw.host = label;
  EXPECT(doorbell_wait(gpu, id, DOORBELL_FOREVER), OK, "");
  EXPECT(doorbell_read(gpu, 0x1000, &value, 4), OK, "");
  if (value != 7) return 1;

  constexpr int kBatch = 500;
  std::vector<double> nanoseconds(201);
  for (double& each : nanoseconds) {
    const auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < kBatch; i++) doorbell_submit(gpu, &submit, &id);
    each = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / kBatch;
    EXPECT(doorbell_wait(gpu, id, DOORBELL_FOREVER), OK, "");
  }
  std::ranges::sort(nanoseconds);
  printf("small submission: %.0f ns\n", nanoseconds[nanoseconds.size() / 2]);
  EXPECT(doorbell_destroy(gpu), OK, "");
}
