<mujoco model="ball_beam">
  <!-- Geometry, inertia and friction, in SI units. Poise adds the servo and the ball's stops from
       rig.toml. The sensor is at the negative end, and a positive tilt rolls the ball away from it. -->
  <option timestep="0.01" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <worldbody>
    <body name="beam">
      <joint name="beam" type="hinge" axis="0 1 0"/>
      <geom type="box" pos="0 0 -0.025" size="0.2 0.015 0.005" mass="0.08" rgba="0.2 0.4 0.7 1"/>
      <body name="ball">
        <!-- It slides, and the armature stands for its spin: half of its mass, in a groove. -->
        <joint name="ball" type="slide" axis="1 0 0" armature="0.02" frictionloss="0.001" damping="0.002"/>
        <geom type="sphere" size="0.02" mass="0.04" rgba="0.9 0.5 0.1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
