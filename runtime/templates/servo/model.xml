<mujoco model="servo">
  <!-- Geometry, inertia and friction, in SI units. Poise adds the motor and the arm's stops from
       rig.toml. The arm's zero is straight down, midway between the stops. -->
  <option timestep="0.005" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <worldbody>
    <body name="arm">
      <!-- The armature is the rotor's inertia, as the arm feels it through the gears. -->
      <joint name="arm" type="hinge" axis="0 1 0" armature="0.003" frictionloss="0.025" damping="0.002"/>
      <geom type="cylinder" fromto="0 0 0 0 0 -0.15" size="0.005" mass="0.04" rgba="0.2 0.4 0.7 1"/>
      <!-- The empty holder. What it carries is randomise.payload_kg. -->
      <body name="holder" pos="0 0 -0.15">
        <geom type="sphere" size="0.015" mass="0.01" rgba="0.9 0.5 0.1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
