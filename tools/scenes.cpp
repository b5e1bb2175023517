// More frames to time, in other shapes than the recorder's own. Scale multiplies each one's work.
#include <algorithm>

#include "scenes/drawing.h"
using namespace drawing;

namespace {

constexpr uint32_t kFrames = 8, kSide = 256;

Image pattern(Gpu& gpu) {
  return texture(gpu, {.width = 16, .height = 16}, [seed = uint32_t(gpu.random())](uint32_t x, uint32_t y, uint32_t, uint32_t) {
    return hash(seed + x / 8 + y / 8 * 2);
  });
}

// A square of 8 pixels, whose place and colour are `item`.
std::string squares(const std::string& declarations, const std::string& item) {
  return declarations + R"(
    layout(location = 0) out vec2 uv;
    layout(location = 1) flat out vec4 tint;
    void main() {
      uvec2 item = )" + item + R"(;
      uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
      tint = unpackUnorm4x8(item.y);
      gl_Position = vec4((vec2(item.x & 255, item.x >> 8 & 255) + uv * 8) / 128 - 1, 0, 1);
    })";
}

Pipeline square_pipeline(Gpu& gpu, const std::string& vertex, const Set& set) {
  return gpu.graphics({.vertex = vertex,
                       .fragment = R"(
                         layout(binding = 1) uniform sampler2D skin;
                         layout(location = 0) in vec2 uv;
                         layout(location = 1) flat in vec4 tint;
                         layout(location = 0) out vec4 pixel;
                         void main() { pixel = mix(tint, texture(skin, uv), 0.5); })",
                       .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP},
                      set);
}

// Runs the frames, each as one pass into a target that is checked at the end.
template <class Draw> void in_one_pass(Gpu& gpu, Draw draw) {
  Image target = color_target(gpu, kSide, kSide);
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    commands.begin_pass({{&target, clear_color(0, 0, 0)}});
    draw(commands, frame);
    commands.end_pass();
    gpu.run(commands);
    gpu.frame();
  }
  gpu.check("picture", target, 3, 64);
}

}  // namespace

SCENE(bench_instances, "100 draws a frame of 200 instances each, from a table that the CPU rewrites") {
  const uint32_t count = 200 * gpu.scale;
  const Buffer items = gpu.buffer(100 * count * 8);
  const Set set = gpu.set({storage(items), sampled(pattern(gpu), gpu.sampler(VK_FILTER_NEAREST))});
  const Pipeline pipeline = square_pipeline(gpu, squares("layout(binding = 0) readonly buffer Items { uvec2 items[]; };", "items[gl_InstanceIndex]"), set);
  std::vector<uint32_t> words = gpu.random_words(items.size / 4);
  in_one_pass(gpu, [&](Commands& commands, uint32_t frame) {
    words[frame] = frame;
    std::rotate(words.begin(), words.begin() + 2, words.end());
    gpu.write(items, 0, words.data(), items.size);
    commands.bind(pipeline, set);
    for (uint32_t draw = 0; draw < 100; draw++) vkCmdDraw(commands, 4, count, 0, draw * count);
  });
}

SCENE(bench_churn, "1,000 draws a frame, each with a descriptor set, constants and a pointer that no other frame has") {
  const uint32_t count = 1000 * gpu.scale;
  const Buffer ring = gpu.buffer(size_t(kFrames) * count * 256);
  const VkSampler sampler = gpu.sampler(VK_FILTER_NEAREST);
  std::vector<Image> skins;
  for (int i = 0; i < 61; i++) skins.push_back(pattern(gpu));
  std::vector<Set> sets;
  for (uint32_t n = 0; n < kFrames * count; n++) sets.push_back(gpu.set({uniform(ring, n * 256, 16), sampled(skins[gpu.random() % skins.size()], sampler)}));
  const Pipeline pipeline = square_pipeline(gpu, squares("layout(binding = 0) uniform Item { uvec2 own; };", "own"), sets[0]);
  std::vector<uint32_t> words(ring.size / 4);
  for (size_t at = 0; at < words.size(); at += 64) words[at] = gpu.random(), words[at + 1] = gpu.random();
  in_one_pass(gpu, [&](Commands& commands, uint32_t frame) {
    gpu.write(ring, size_t(frame) * count * 256, &words[size_t(frame) * count * 64], count * 256);
    commands.bind(pipeline, sets[0]);
    for (uint32_t n = frame * count; n < (frame + 1) * count; n++) {
      vkCmdBindDescriptorSets(commands, pipeline.point, pipeline.layout, 0, 1, &sets[n].handle, 0, nullptr);
      vkCmdDraw(commands, 4, 1, 0, 0);
    }
  });
}

SCENE(bench_passes, "100 small passes a frame, each sampling the target of the one before") {
  Image images[] = {color_target(gpu, 64, 64), color_target(gpu, 64, 64)};
  const VkSampler sampler = gpu.sampler(VK_FILTER_NEAREST);
  const std::string shift = "layout(binding = 0) uniform sampler2D last; void main() { pixel = texture(last, uv + vec2(3, 5) / 64).gbra; }";
  const Effect start(gpu, "layout(binding = 0) uniform sampler2D skin; void main() { pixel = texture(skin, uv); }", {sampled(pattern(gpu), sampler)});
  const Effect steps[] = {{gpu, shift, {sampled(images[0], sampler)}}, {gpu, shift, {sampled(images[1], sampler)}}};
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    if (frame == 0) start.apply(commands, images[0]);
    for (uint32_t pass = 0; pass < 100 * gpu.scale; pass++) steps[pass % 2].apply(commands, images[1 - pass % 2]);
    gpu.run(commands);
    gpu.frame();
  }
  gpu.check("picture", images[0], 1);
}

SCENE(bench_pixels, "one draw a frame whose pixel shader loops over waves and texture taps") {
  Image target = color_target(gpu, 1024, 512), small = color_target(gpu, 128, 64);
  const VkSampler sampler = gpu.sampler(VK_FILTER_LINEAR);
  const Effect waves(gpu, R"(
    layout(binding = 0) uniform sampler2D skin;
    layout(push_constant) uniform Work { uint steps; };
    void main() {
      vec4 sum = vec4(0);
      for (uint i = 0; i < steps; i++) {
        vec2 p = uv + 0.1 * sin(uv.yx * 7 + float(i % 16));
        sum += textureLod(skin, p, 0) * (0.6 + 0.4 * cos(length(p) * 9));
      }
      pixel = sum / steps;
    })", {sampled(pattern(gpu), sampler)});
  for (uint32_t frame = 0; frame < kFrames; frame++) {
    Commands commands = gpu.begin();
    waves.apply(commands, target, 32 * gpu.scale);
    gpu.run(commands);
    gpu.frame();
  }
  Commands commands = gpu.begin();
  Effect(gpu, "layout(binding = 0) uniform sampler2D whole; void main() { pixel = texture(whole, uv); }", {sampled(target, sampler)}).apply(commands, small);
  gpu.run(commands);
  gpu.check("picture", small, 4);
}
