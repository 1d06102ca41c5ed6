// A toy game. The demo compiles it for its addresses and its PDB, and never runs it.
#include "physics.h"

namespace render
{

constexpr int side = 256;
unsigned char pixels[side][side];

void clear_screen()
{
    for (auto &row : pixels) {
        for (unsigned char &pixel : row)
            pixel = 0;
    }
}

void draw_sprite(const physics::Body &body)
{
    for (unsigned row = 0; row < 8; row++)
        pixels[((unsigned)body.y + row) % side][(unsigned)body.x % side] = 255;
}

void draw_scene(const physics::World &world)
{
    clear_screen();
    for (const physics::Body &body : world.bodies)
        draw_sprite(body);
}

volatile int front_buffer;

void present()
{
    front_buffer = 1 - front_buffer;
}

} // namespace render

namespace audio
{

float output[480];
int phase;

float next_sample(int pitch)
{
    phase = (phase + pitch) % 48000;
    return (float)phase / 48000;
}

void mix_voices()
{
    for (float &sample : output)
        sample = (next_sample(440) + next_sample(660)) / 2;
}

void mixer_thread()
{
    for (;;)
        mix_voices();
}

} // namespace audio

namespace game
{

physics::World world;

void run_frame()
{
    world.step(1.0F / 60);
    render::draw_scene(world);
    render::present();
}

} // namespace game

int main()
{
    for (;;)
        game::run_frame();
}
