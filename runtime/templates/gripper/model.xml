<mujoco model="gripper">
  <!-- Geometry, inertia and friction, in SI units. Poise adds the motors and the fingers' stops from
       rig.toml. The fingers run on parallel rails and interleave, so each can pass the other. At zero,
       midway along its rail, each is 40 mm from the stand. -->
  <!-- Without the noslip solver, MuJoCo lets a held block creep down, and fall after some minutes. -->
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="20" noslip_iterations="2"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <!-- These touch the block, and nothing else. The pads are rubber. -->
    <default class="solid">
      <geom contype="1" friction="0.3" priority="1" solref="0.01 1"/>
    </default>
    <default class="pad">
      <geom type="sphere" size="0.008" mass="0.005" contype="1" friction="0.9" priority="1" solref="0.01 1" rgba="0.15 0.15 0.15 1"/>
    </default>
    <joint type="slide"/>
  </default>
  <worldbody>
    <geom name="table" class="solid" type="plane" pos="0 0 -0.05" size="0.2 0.08 0.01" rgba="0.85 0.85 0.85 1"/>
    <geom name="stand" class="solid" type="sphere" pos="0 0 -0.012" size="0.012" rgba="0.5 0.5 0.5 1"/>
    <geom type="cylinder" fromto="0 0 -0.05 0 0 -0.012" size="0.006" rgba="0.5 0.5 0.5 1"/>
    <!-- A finger's origin is on the face of its pad. The armature is the rotor's inertia, as the rack feels it. -->
    <body name="left" pos="-0.04 0 0.015">
      <joint name="left" axis="1 0 0" armature="0.4" frictionloss="0.5" damping="1"/>
      <geom type="box" pos="-0.012 0 0.025" size="0.004 0.005 0.035" mass="0.075" rgba="0.2 0.4 0.7 1"/>
      <geom class="pad" pos="-0.008 0 0"/>
    </body>
    <body name="right" pos="0.04 0 0.015">
      <joint name="right" axis="1 0 0" armature="0.4" frictionloss="0.5" damping="1"/>
      <geom type="box" pos="0.012 -0.01 0.025" size="0.004 0.004 0.035" mass="0.0375" rgba="0.2 0.4 0.7 1"/>
      <geom type="box" pos="0.012 0.01 0.025" size="0.004 0.004 0.035" mass="0.0375" rgba="0.2 0.4 0.7 1"/>
      <geom class="pad" pos="0.008 0 0"/>
    </body>
    <!-- Only friction holds the block up, once it has left the stand. Its origin is on its base. -->
    <body name="block">
      <joint name="block_along" axis="1 0 0"/>
      <joint name="block_up" axis="0 0 1"/>
      <geom type="box" pos="0 0 0.015" size="0.015 0.015 0.015" mass="0.02" conaffinity="1" rgba="0.9 0.5 0.1 1"/>
    </body>
  </worldbody>
</mujoco>
