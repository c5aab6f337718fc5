<mujoco model="reaction_wheel">
  <!-- Geometry, inertia and friction, in SI units. Poise adds the motor from rig.toml.
       The pole's zero is upright. The wheel has none. -->
  <option timestep="0.005" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <worldbody>
    <body name="pole">
      <joint name="pole" type="hinge" axis="0 1 0" frictionloss="0.0005" damping="0.0001"/>
      <geom type="cylinder" fromto="0 0 0 0 0 0.12" size="0.006" mass="0.03" rgba="0.9 0.5 0.1 1"/>
      <!-- A 25 mm gearmotor, 4.4:1. -->
      <geom type="cylinder" fromto="0 -0.02 0.12 0 0.04 0.12" size="0.0125" mass="0.095" rgba="0.5 0.5 0.5 1"/>
      <body name="wheel" pos="0 -0.03 0.12">
        <!-- The armature is the rotor's inertia, as the wheel feels it through the gears. -->
        <joint name="wheel" type="hinge" axis="0 1 0" armature="0.00002" frictionloss="0.004" damping="0.00002"/>
        <!-- Most of the wheel's mass is in its rim. -->
        <inertial pos="0 0 0" mass="0.08" diaginertia="0.0002 0.0004 0.0002"/>
        <geom type="cylinder" fromto="0 -0.003 0 0 0.003 0" size="0.075" rgba="0.2 0.4 0.7 1"/>
        <geom type="box" size="0.073 0.004 0.004" rgba="0.9 0.9 0.9 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
