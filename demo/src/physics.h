// The engine's DLL: bodies that fall and bounce off each other.
#pragma once

namespace physics
{

struct Body {
    float x, y, speed_x, speed_y, radius;
};

class World
{
  public:
    __declspec(dllexport) void step(float seconds);

    static constexpr int body_count = 512;
    Body bodies[body_count];

  private:
    void integrate(float seconds);
    void find_contacts();
    static void resolve_contact(Body &first, Body &second);
};

} // namespace physics
