#include "physics.h"

namespace physics
{

void World::integrate(float seconds)
{
    for (Body &body : bodies) {
        body.speed_y -= 9.81F * seconds;
        body.x += body.speed_x * seconds;
        body.y += body.speed_y * seconds;
    }
}

void World::resolve_contact(Body &first, Body &second)
{
    Body before = first;
    first.speed_x = second.speed_x;
    first.speed_y = second.speed_y;
    second.speed_x = before.speed_x;
    second.speed_y = before.speed_y;
}

// The slow part, for the report to find: every body is tested against every other.
void World::find_contacts()
{
    for (int i = 0; i < body_count; i++) {
        for (int j = 0; j < i; j++) {
            float across = bodies[i].x - bodies[j].x;
            float up = bodies[i].y - bodies[j].y;
            float reach = bodies[i].radius + bodies[j].radius;
            if (across * across + up * up < reach * reach)
                resolve_contact(bodies[i], bodies[j]);
        }
    }
}

void World::step(float seconds)
{
    integrate(seconds);
    find_contacts();
}

} // namespace physics
